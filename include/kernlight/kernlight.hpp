#pragma once

#include <kernlight/error.hpp>
#include <kernlight/metric.hpp>
#include <kernlight/scope.hpp>
#include <kernlight/session.hpp>
