pkg_check_modules(cmocka IMPORTED_TARGET cmocka)

# Tests that are not one cmocka file each bring their own rules.
file(GLOB test_rules CONFIGURE_DEPENDS *.cmake)
foreach(rules ${test_rules})
  include(${rules})
endforeach()

if(NOT cmocka_FOUND)
  message(STATUS "cmocka is not installed: the C tests are left out")
  return()
endif()

# One program per file. They link the static library, so they can reach its internals.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src unit)
  target_link_libraries(${name} PRIVATE meander_static PkgConfig::cmocka ${meander_dependencies})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
