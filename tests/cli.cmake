if(cmocka_FOUND)
  add_executable(test_progress cli/test_progress.c ${PROJECT_SOURCE_DIR}/cli/console.c
                               ${PROJECT_SOURCE_DIR}/cli/text.c)
  target_include_directories(test_progress PRIVATE ${PROJECT_SOURCE_DIR}/cli unit)
  target_link_libraries(test_progress PRIVATE meander_static PkgConfig::cmocka)
  add_test(NAME test_progress COMMAND test_progress)
endif()
