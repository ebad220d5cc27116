#pragma once

#include <kernlight/error.hpp>
#include <kernlight/hook.hpp>
#include <kernlight/hook_manager.hpp>
#include <kernlight/hook_point.hpp>
#include <kernlight/metric.hpp>
#include <kernlight/scope.hpp>
#include <kernlight/session.hpp>
