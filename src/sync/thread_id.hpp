#pragma once

#include <sys/syscall.h>
#include <unistd.h>

namespace kernlight::sync {

// Linux's own. glibc has a function for it only from 2.30 on.
inline pid_t thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

}  // namespace kernlight::sync
