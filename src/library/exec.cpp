#include "library/exec.hpp"

#include <alloca.h>
#include <dlfcn.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <vector>

#include "library/loaded_object.hpp"

namespace kernlight::detail {
namespace {

void (*before_each_exec)() = nullptr;
void (*after_each_exec)() = nullptr;

enum : std::uint8_t { plain, with_environment, on_path, on_path_with_environment, by_descriptor };
std::array<void*, 5> real_functions{};

template <std::size_t Which, class... Arguments>
int watched(Arguments... arguments) {
  before_each_exec();
  const int result = reinterpret_cast<int (*)(Arguments...)>(real_functions[Which])(arguments...), code = errno;
  after_each_exec();
  errno = code;
  return result;
}

using word_list = char* const*;

// execl and its like.
template <std::size_t Which>
int watched_list(const char* file, const char* first, ...) {
  std::va_list rest;
  std::size_t count = 1;
  va_start(rest, first);
  for (const char* word = first; word != nullptr; word = va_arg(rest, const char*)) ++count;
  va_end(rest);
  auto** words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  va_start(rest, first);
  for (std::size_t at = 1; at < count; ++at) words[at] = va_arg(rest, char*);
  const word_list environment = Which == with_environment ? va_arg(rest, word_list) : nullptr;
  va_end(rest);
  return Which == with_environment ? watched<Which>(file, words, environment) : watched<Which>(file, words);
}

struct redirection {
  const char* name;
  std::size_t calls;
  void* replacement;
};

std::array<redirection, 8> redirections() {
  const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
  return {{{"execv", plain, address(watched<plain, const char*, word_list>)},
           {"execve", with_environment, address(watched<with_environment, const char*, word_list, word_list>)},
           {"execvp", on_path, address(watched<on_path, const char*, word_list>)},
           {"execvpe", on_path_with_environment,
            address(watched<on_path_with_environment, const char*, word_list, word_list>)},
           {"fexecve", by_descriptor, address(watched<by_descriptor, int, word_list, word_list>)},
           {"execl", plain, address(watched_list<plain>)},
           {"execle", with_environment, address(watched_list<with_environment>)},
           {"execlp", on_path, address(watched_list<on_path>)}}};
}

}  // namespace

// No other library is touched: another thread may be loading it just now.
void watch_exec(void (*before)(), void (*after)()) {
  before_each_exec = before;
  after_each_exec = after;
  std::vector<loaded_object::redirection> all;
  for (const redirection& each : redirections()) {
    if (real_functions[each.calls] == nullptr) real_functions[each.calls] = dlsym(RTLD_DEFAULT, each.name);
    all.push_back({each.name, real_functions[each.calls], each.replacement});
  }
  loaded_object::for_each([&](const loaded_object& each) {
    if (each.name().empty() || each.name().find("/libpython3.") != std::string_view::npos) each.redirect(all);
  });
}

}  // namespace kernlight::detail
