# Sets meander_dependencies to the system libraries that the library links.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

set(meander_packages libzstd snappy liblz4 libdeflate libbrotlidec zlib json-c libxxhash libcrypto)
pkg_check_modules(meander_system REQUIRED IMPORTED_TARGET ${meander_packages})

set(meander_dependencies PkgConfig::meander_system Threads::Threads m ${CMAKE_DL_LIBS})
