# Linked with the shared library, so it can use only what a user's program can.
add_executable(cluster cluster.c)
target_link_libraries(cluster PRIVATE meander_shared)
add_executable(raster raster.c)
target_link_libraries(raster PRIVATE meander_shared)
