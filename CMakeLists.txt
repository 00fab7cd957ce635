cmake_minimum_required(VERSION 3.18)
project(meander VERSION 0.1.0 LANGUAGES C)

option(MEANDER_WERROR "Treat warnings as errors" OFF)
option(MEANDER_TESTS "Build the C tests when cmocka is installed" ON)
set(MEANDER_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
# Column buffers are bytes that are viewed at the width of their values.
add_compile_options(-fno-strict-aliasing -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes
                    -Wmissing-prototypes -Wno-missing-field-initializers)
if(MEANDER_WERROR)
  add_compile_options(-Werror)
endif()
if(MEANDER_SANITIZE)
  add_compile_options(-fsanitize=${MEANDER_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g)
  add_link_options(-fsanitize=${MEANDER_SANITIZE})
endif()

include(cmake/Dependencies.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
add_library(meander_objects OBJECT ${library_sources})
target_include_directories(meander_objects PUBLIC include PRIVATE src)
target_compile_definitions(meander_objects PRIVATE MDR_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(meander_objects PUBLIC ${meander_dependencies})

add_library(meander_static STATIC $<TARGET_OBJECTS:meander_objects>)
add_library(meander_shared SHARED $<TARGET_OBJECTS:meander_objects>)
set_target_properties(meander_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
foreach(library meander_static meander_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME meander)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${meander_dependencies})
endforeach()

add_subdirectory(cli)
include(cmake/Install.cmake)
if(MEANDER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
