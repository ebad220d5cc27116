#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

namespace kernlight::test {

// A test that runs in an empty folder of its own.
class in_folder : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string name = ::testing::TempDir() + "kernlight-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder_ = name;
    std::filesystem::current_path(folder_);
  }
  void TearDown() override {
    std::filesystem::current_path("/");
    std::filesystem::remove_all(folder_);
  }

 private:
  std::filesystem::path folder_;
};

}  // namespace kernlight::test
