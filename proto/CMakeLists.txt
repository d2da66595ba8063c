generate_field_numbers(${CMAKE_CURRENT_SOURCE_DIR}/bundle.proto ${GENERATED}/proto/bundle_fields.h)

# Writing needs no protobuf runtime, so the capture library can link this half.
add_library(proto_writer STATIC write/encode.cc write/writer.cc)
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

add_library(proto STATIC read/bundle.cc read/convert.cc read/queries.cc read/stored_operands.cc)
target_schemas(proto proto/bundle.proto)
target_link_libraries(proto PUBLIC proto_writer ${protobuf_ARCHIVE})
