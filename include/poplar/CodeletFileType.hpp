#pragma once

namespace poplar {

/// `Auto` goes by the file's extension. `IrSource` and the two kinds of assembly are refused.
enum class CodeletFileType {
  PreprocessedAsmSource,
  AsmSource,
  CSource,
  CppSource,
  IrSource,
  Object,
  Auto,
};

}  // namespace poplar
