#pragma once

#define KERNLIGHT_API __attribute__((visibility("default")))
