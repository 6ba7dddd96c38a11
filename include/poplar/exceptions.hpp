#pragma once

#include "abele/error.hpp"

namespace poplar {

struct poplar_error : abele::Error {
  using abele::Error::Error;
};

#define ABELE_POPLAR_ERROR(Name, Base) \
  struct Name : Base {                 \
    using Base::Base;                  \
  }

/// A program is ill-formed, such as a Copy between tensors of different sizes.
ABELE_POPLAR_ERROR(control_program_error, poplar_error);
/// A field is unconnected, connected twice or to the wrong tensor, or two outputs overlap.
ABELE_POPLAR_ERROR(graph_connection_error, poplar_error);
/// Never thrown, since tile memory is not enforced. Programs may catch it.
ABELE_POPLAR_ERROR(graph_memory_allocation_error, poplar_error);
/// Codelets cannot be read or compiled. The message holds the compiler's own.
ABELE_POPLAR_ERROR(graph_program_compilation_error, poplar_error);
/// A name is taken already, or a size makes no sense.
ABELE_POPLAR_ERROR(graph_object_creation_error, poplar_error);
/// An index, a slice or a dimension is out of range.
ABELE_POPLAR_ERROR(index_error, poplar_error);
ABELE_POPLAR_ERROR(invalid_option, poplar_error);
/// A variable is not mapped, or a tile does not exist.
ABELE_POPLAR_ERROR(invalid_tile_mapping, poplar_error);
ABELE_POPLAR_ERROR(stream_connection_error, poplar_error);
/// A view cannot be made, such as a reshape to another size.
ABELE_POPLAR_ERROR(tensor_creation_error, poplar_error);
/// readTensor or writeTensor has an unknown handle, or a buffer of the wrong size.
ABELE_POPLAR_ERROR(tensor_io_state_error, poplar_error);
ABELE_POPLAR_ERROR(type_error, poplar_error);
ABELE_POPLAR_ERROR(unknown_field, poplar_error);
ABELE_POPLAR_ERROR(unknown_vertex_type, poplar_error);
ABELE_POPLAR_ERROR(runtime_error, poplar_error);
/// A running program failed, or an Engine was used out of order.
ABELE_POPLAR_ERROR(application_runtime_error, runtime_error);

#undef ABELE_POPLAR_ERROR

}  // namespace poplar
