generate_field_numbers(${CMAKE_CURRENT_SOURCE_DIR}/bundle.proto ${GENERATED}/proto/bundle_fields.h)

# Writing needs no protobuf runtime, so the capture library can link this half.
file(GLOB sources CONFIGURE_DEPENDS write/*.cc)
add_library(proto_writer STATIC ${sources})
target_link_libraries(proto_writer PUBLIC core ${zstd_ARCHIVE})

# Compiles schemas into `target`, with the generated headers beside their schemas' paths.
function(target_schemas target)
  foreach(schema IN LISTS ARGN)
    string(REGEX REPLACE "proto$" "pb" stem ${GENERATED}/${schema})
    add_custom_command(OUTPUT ${stem}.cc ${stem}.h
      COMMAND ${PROTOC} -I${PROJECT_SOURCE_DIR} --cpp_out=${GENERATED} ${PROJECT_SOURCE_DIR}/${schema}
      DEPENDS ${PROJECT_SOURCE_DIR}/${schema} VERBATIM)
    set_source_files_properties(${stem}.cc PROPERTIES COMPILE_OPTIONS -w)
    target_sources(${target} PRIVATE ${stem}.cc)
  endforeach()
endfunction()

file(GLOB sources CONFIGURE_DEPENDS read/*.cc)
add_library(proto STATIC ${sources})
unite_by_folder(proto_writer proto)
target_schemas(proto proto/bundle.proto)
target_link_libraries(proto PUBLIC proto_writer ${protobuf_ARCHIVE})
