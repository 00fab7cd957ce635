# The Python package. In a wheel (SKBUILD) it is installed beside the command. In any other build it
# is put together in this folder of the build, which the tests import it from.
if(SKBUILD)
  set(python_is_needed REQUIRED)
endif()
find_package(Python 3.10 QUIET ${python_is_needed} COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(STATUS "Python's headers are not installed: the Python package is left out")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/meander)
file(GLOB extension_sources CONFIGURE_DEPENDS extension/*.c)
Python_add_library(meander_python MODULE ${extension_sources})
set_target_properties(meander_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so
                                                LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(meander_python PRIVATE Py_LIMITED_API=0x030A0000)
# Python fixes the parameters of every function that it calls.
target_compile_options(meander_python PRIVATE -Wno-unused-parameter)
target_link_libraries(meander_python PRIVATE meander_static)
if(NOT APPLE)
  # Another libmeander in the process must not stand in for parts of this one.
  target_link_options(meander_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

if(SKBUILD)
  install(TARGETS meander_python LIBRARY DESTINATION meander COMPONENT wheel)
  install(PROGRAMS $<TARGET_FILE:meander_cli> DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  return()
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/meander CONFIGURE_DEPENDS meander/*)
list(REMOVE_ITEM modules __pycache__)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/meander/${module} ${package}/${module} SYMBOLIC)
endforeach()
