// Files in TMPDIR. All of these throw std::runtime_error.
#pragma once

#include "json/text_stream.hpp"

namespace kernlight::importers {

// It has a name only during `while_named`, so nothing is left behind however the command ends.
std::shared_ptr<std::FILE> temporary_file(const std::function<void(const std::filesystem::path&)>& while_named = {});

// For what another program writes. It is removed with all in it.
std::shared_ptr<const std::filesystem::path> temporary_folder();

// All that is left of the text.
void unpack(json::text_stream& text, std::FILE* out);

// With the cause that errno has.
[[noreturn]] void fail_to_write_temporary_file();

}  // namespace kernlight::importers
