# An installation and the wheel's package folder have the same layout: bin, lib, include.
include(CMakePackageConfigHelpers)

install(TARGETS kernlight EXPORT kernlight LIBRARY DESTINATION lib)
install(TARGETS kernlight_command RUNTIME DESTINATION bin)
install(DIRECTORY include/kernlight DESTINATION include)
install(EXPORT kernlight NAMESPACE kernlight:: FILE kernlightConfig.cmake DESTINATION lib/cmake/kernlight)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/kernlightConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/kernlightConfigVersion.cmake DESTINATION lib/cmake/kernlight)
