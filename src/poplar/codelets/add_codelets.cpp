#include <sstream>

#include "core/log.hpp"
#include "poplar/codelets/compiler.hpp"
#include "poplar/codelets/package.hpp"
#include "poplar/codelets/vertex_graph.hpp"

namespace poplar {
namespace {

using abele::codelets::Sources;
using abele::codelets::Workshop;

/// Compiles and loads what `gather` finds. Returns whether that is new to the graph.
template <class Gather>
bool load(Graph& graph, const std::string& flags, std::ostream* output, const Gather& gather) {
  abele::codelets::Compiled compiled;
  try {
    const Workshop workshop(graph.getTarget().getNumWorkerContexts());
    Sources sources = gather(workshop);
    sources.addFlags(flags);
    compiled = compile(workshop, sources);
  } catch (const abele::InternalError&) {
    throw;
  } catch (const abele::Error& error) {
    abele::fail<graph_program_compilation_error>("addCodelets: {}", error.what());
  }
  if (output != nullptr) {
    *output << compiled.warnings;
  } else {
    std::istringstream warnings(compiled.warnings);
    for (std::string line; std::getline(warnings, line);) {
      abele::logLine(abele::LogLevel::Warning, line);
    }
  }
  return abele::verticesOf(graph).addLibrary(compiled.library);
}

bool loadFiles(Graph& graph, ArrayRef<std::string> paths, CodeletFileType declared,
               const std::string& flags, std::ostream* output) {
  bool isNew = false;
  Sources loose;
  for (const std::string& path : paths) {
    const CodeletFileType type = abele::codelets::fileTypeOf(path, declared);
    if (type == CodeletFileType::Object) {
      isNew |= load(graph, flags, output, [&](const Workshop& in) { return unpack(in, path); });
    } else {
      loose.files.push_back({path, type == CodeletFileType::CSource});
    }
  }
  if (!loose.files.empty())
    isNew |= load(graph, flags, output, [&](const Workshop&) { return loose; });
  return isNew;
}

bool loadText(Graph& graph, const std::string& text, const std::string& flags,
              std::ostream* output) {
  return load(graph, flags, output, [&](const Workshop& workshop) {
    // With no folder of its own, it includes from the working directory.
    return Sources{{{workshop.write("stream/stream.cpp", text)}}, {"."}};
  });
}

}  // namespace

bool Graph::addCodelets(const std::string& path, CodeletFileType type, const std::string& flags,
                        const std::string& /*targetName*/) {
  return loadFiles(*this, {&path, 1}, type, flags, nullptr);
}

bool Graph::addCodelets(const std::string& path, CodeletFileType type, const std::string& flags,
                        std::ostream& compileOutput, const std::string& /*targetName*/) {
  return loadFiles(*this, {&path, 1}, type, flags, &compileOutput);
}

bool Graph::addCodelets(ArrayRef<std::string> paths, const std::string& flags,
                        const std::string& /*targetName*/) {
  return loadFiles(*this, paths, CodeletFileType::Auto, flags, nullptr);
}

bool Graph::addCodelets(std::stringstream& source, const std::string& flags,
                        const std::string& /*targetName*/) {
  return loadText(*this, source.str(), flags, nullptr);
}

bool Graph::addCodelets(std::stringstream& source, const std::string& flags,
                        std::ostream& compileOutput, const std::string& /*targetName*/) {
  return loadText(*this, source.str(), flags, &compileOutput);
}

}  // namespace poplar
