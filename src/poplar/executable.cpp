// A stored Executable is a cache, as Poplar's is: only the build that wrote it reads it. So the
// first line is all that is fixed, and the steps are free to change.

#include "poplar/executable.hpp"

#include <link.h>

#include <algorithm>
#include <istream>
#include <sstream>

#include "abele/version.hpp"
#include "core/files.hpp"
#include "poplar/archive.hpp"
#include "poplar/codelets/compiler.hpp"
#include "poplar/codelets/named_vertex_set.hpp"

// The linker's name for the header of the file that this code is in.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace abele {

using poplar::poplar_error;

// Argument-dependent lookup finds these, so they cannot be in an unnamed namespace.
// NOLINTBEGIN(misc-use-anonymous-namespace)

static void transfer(Archive& archive, program::Expression& expression) {
  using program::Opcode;
  const auto nodes = archive.passed(expression.nodes());
  if (!archive.isReading()) return;
  for (const program::Expression::Node& node : nodes) {
    if (node.opcode == Opcode::Input) {
      expression.input(node.immediate, node.type);
    } else if (node.opcode == Opcode::Constant && isFloat(node.type)) {
      expression.constant(node.real(), node.type);
    } else if (node.opcode == Opcode::Constant) {
      expression.integer(node.immediate, node.type);
    } else if (node.opcode == Opcode::Cast) {
      expression.cast(node.operands[0], node.type);
    } else {
      expression.apply(node.opcode, std::span(node.operands).first(arity(node.opcode)));
    }
  }
  expect(expression.nodes().size() == nodes.size(), "each node in its old place");
}

static void transfer(Archive& archive, std::shared_ptr<const codelets::Library>& shared) {
  archive.shared(shared, [&](std::shared_ptr<const codelets::Library>& library) {
    const auto flags = archive.passed(codelets::processorFlags());
    const auto code = archive.passed(archive.isReading() ? "" : readFile(library->path()));
    if (!archive.isReading()) return;
    require<poplar_error>(flags.empty() || flags == codelets::processorFlags(),
                          "deserialize: the codelets were compiled with {}, which this processor "
                          "cannot run; call compileGraph again",
                          flags);
    library = std::make_shared<const codelets::Library>(codelets::cached(code));
  });
}

static void transfer(Archive& archive, program::VertexSet::Vertex& vertex) {
  archive(vertex.object, vertex.linksEnd);
}

static void transfer(Archive& archive, program::Vertices& vertices) {
  archive.shared(vertices.set, [&](std::shared_ptr<const program::VertexSet>& pointer) {
    if (archive.isReading()) pointer = std::make_shared<NamedVertexSet>();
    auto& set = const_cast<NamedVertexSet&>(static_cast<const NamedVertexSet&>(*pointer));
    archive(set.vertices, set.links, set.name, set.classes, set.identities);
    if (!archive.isReading()) return;
    for (const auto& [library, name, prototype] : set.classes) {
      const Array here = prototypeOf(*library->find(name));
      require<poplar_error>(
          std::equal(here.bytes(), here.bytes() + here.size(), prototype.bytes()),
          "deserialize: a member of '{}' starts as an address, which holds in one process alone",
          name);
    }
    set.bind();
  });
}

static void transfer(Archive& archive, poplar::PrintTensorFmt& format) {
  auto& [threshold, edgeItems, width, digits, floats, separator, open, close] = format;
  archive(threshold, edgeItems, width, digits, floats, separator, open, close);
}

static void transfer(Archive& archive, poplar::OptionFlags& options) {
  const std::map<std::string, std::string> given(options.begin(), options.end());
  for (const auto& [key, value] : archive.passed(given)) {
    if (archive.isReading()) options.set(key, value);
  }
}

/// Only a Graph makes streams, buffers and functions, so reading declares them to one again.
static void transfer(Archive& archive, HostInterface& interface) {
  poplar::Graph graph;
  const auto forEachEntry = [&]<class T>(const std::map<std::string, T>& table, const auto& visit) {
    auto entry = table.begin();
    for (std::size_t left = archive.passed(table.size()); left > 0; --left)
      visit(archive.isReading() ? T() : entry++->second);
  };
  forEachEntry(interface.streams, [&](const poplar::DataStream& stream) {
    const std::string handle = archive.passed(stream.handle());
    const poplar::Type type = poplarType(archive.passed(stream.elementType().dataType()));
    const std::size_t count = archive.passed(stream.numElements());
    if (archive.passed(stream.type()) == poplar::DataStreamType::HostToDeviceFIFO) {
      graph.addHostToDeviceFIFO(handle, type, count, archive.passed(stream.replicatedMode()));
    } else {
      graph.addDeviceToHostFIFO(handle, type, count);
    }
  });
  forEachEntry(interface.remoteBuffers, [&](const poplar::RemoteBuffer& buffer) {
    const std::string handle = archive.passed(buffer.handle());
    const poplar::Type type = poplarType(archive.passed(buffer.elementType().dataType()));
    const std::size_t count = archive.passed(buffer.numElements());
    graph.addRemoteBuffer(handle, type, count, archive.passed(buffer.getRepeats()));
  });
  // Their arguments mattered only to compiling.
  forEachEntry(interface.functions, [&](const poplar::HostFunction& function) {
    graph.addHostFunction(archive.passed(function.handle()), {}, {});
  });
  if (archive.isReading()) interface = graph.state()->host;
  archive(interface.reads, interface.writes);
}

// NOLINTEND(misc-use-anonymous-namespace)

namespace {

constexpr std::string_view magic = "ABELE-EXECUTABLE";

/// The release, and a digest of the linker's notes. The build ID is one of them.
std::string thisBuild() {
  const auto* file = reinterpret_cast<const char*>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(file + __ehdr_start.e_phoff),
                           __ehdr_start.e_phnum);
  const auto start = std::ranges::find(segments, PT_LOAD, &ElfW(Phdr)::p_type)->p_vaddr;
  std::string notes;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_NOTE) notes.append(file + (segment.p_vaddr - start), segment.p_memsz);
  }
  return fmt::format("{}+{}", version(), codelets::digestOf(notes));
}

/// Fewer bytes if the stream ends first. A wrong size then costs no more memory than the stream.
std::string readUpTo(std::istream& stream, std::size_t size) {
  std::string bytes;
  while (stream && bytes.size() < size) {
    const std::size_t done = bytes.size();
    bytes.resize(done + std::min<std::size_t>(size - done, 1 << 20));
    stream.read(&bytes[done], static_cast<std::streamsize>(bytes.size() - done));
    bytes.resize(done + stream.gcount());
  }
  return bytes;
}

}  // namespace
}  // namespace abele

namespace poplar {

using abele::require;

Executable::Executable() = default;
Executable::Executable(std::unique_ptr<abele::ExecutableState> state) : state_(std::move(state)) {}
Executable::Executable(Executable&&) noexcept = default;
Executable& Executable::operator=(Executable&&) noexcept = default;
Executable::~Executable() = default;

void Executable::serialize(std::ostream& stream) const {
  require<poplar_error>(state_ != nullptr,
                        "serialize: the Executable is empty, or an Engine has taken it");
  for (const abele::program::Variable& variable : state_->compiled.module.variables) {
    require<poplar_error>(variable.kind != abele::program::Variable::Kind::External,
                          "serialize: '{}' lives in memory of this process", variable.name);
  }
  abele::Archive archive;
  archive(*state_);
  stream << fmt::format("{} {} {} {}\n", abele::magic, abele::thisBuild(), archive.bytes().size(),
                        abele::codelets::digestOf(archive.bytes()))
         << archive.bytes() << std::flush;
  require<poplar_error>(stream.good(), "serialize: the stream is not open, or cannot be written");
}

Executable Executable::deserialize(std::istream& stream) {
  require<poplar_error>(stream.good(), "deserialize: the stream is not open, or is at its end");
  require<poplar_error>(abele::readUpTo(stream, abele::magic.size()) == abele::magic,
                        "deserialize: the stream holds no executable of Abele's. Graphcore's hold "
                        "code for the IPU, so call compileGraph again");
  std::string line;
  std::getline(stream, line);
  std::string build;
  std::size_t size = 0;
  std::string digest;
  std::istringstream(line) >> build >> size >> digest;
  std::string bytes = abele::readUpTo(stream, size);
  require<poplar_error>(abele::codelets::digestOf(bytes) == digest,
                        "deserialize: the executable is {}; call compileGraph again",
                        stream ? "damaged" : "cut short");
  require<poplar_error>(build == abele::thisBuild(),
                        "deserialize: the executable is from Abele {}, and this is {}; call "
                        "compileGraph again",
                        build, abele::thisBuild());
  auto state = std::make_unique<abele::ExecutableState>();
  abele::Archive(std::move(bytes))(*state);
  return Executable(std::move(state));
}

}  // namespace poplar
