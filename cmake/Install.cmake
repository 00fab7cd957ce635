# Installs the libraries, the headers, and the files by which pkg-config and CMake find them.
# Both kinds of file locate the rest relative to themselves, so the installed tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/meander)
set_target_properties(meander_shared PROPERTIES EXPORT_NAME meander)
set_target_properties(meander_static PROPERTIES EXPORT_NAME static)
foreach(kind shared static)
  install(TARGETS meander_${kind} EXPORT meander-${kind}
          LIBRARY COMPONENT library
          ARCHIVE COMPONENT library
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT meander-${kind} NAMESPACE meander:: FILE meander-${kind}-target.cmake
          DESTINATION ${package_folder} COMPONENT library)
endforeach()
install(DIRECTORY include/meander TYPE INCLUDE COMPONENT library)

configure_file(cmake/meander-config.cmake.in meander-config.cmake @ONLY)
write_basic_package_version_file(meander-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/meander-config.cmake
              ${PROJECT_BINARY_DIR}/meander-config-version.cmake
        DESTINATION ${package_folder} COMPONENT library)

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_libraries m ${CMAKE_DL_LIBS})
list(TRANSFORM private_libraries PREPEND -l)
string(JOIN " " private_flags ${meander_system_LDFLAGS} ${private_libraries} -pthread)
configure_file(cmake/meander.pc.in meander.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/meander.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT library)

# What `make install` builds: no tests and no examples.
add_custom_target(installed)
add_dependencies(installed meander_shared meander_static meander_cli)
if(TARGET meander_cli_documents)
  add_dependencies(installed meander_cli_documents)
endif()
