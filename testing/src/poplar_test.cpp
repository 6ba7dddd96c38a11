#include <algorithm>
#include <poplar_test/Util.hpp>

namespace poplar_test {

std::unique_ptr<char[]> allocateHostMemoryForTensor(
    const poplar::Tensor& tensor, const std::string& name, poplar::Graph& graph,
    const boost::optional<poplar::program::Sequence&>& upload,
    const boost::optional<poplar::program::Sequence&>& download, StreamMap& streams) {
  const poplar::Type type = tensor.elementType();
  const std::size_t count = tensor.numElements();
  const std::size_t bytes =
      count * graph.getTarget().getTypeSize(type) * graph.getReplicationFactor();
  auto memory = std::make_unique<char[]>(bytes);
  const auto streamNamed = [&](const std::string& handle) {
    return streams.emplace_back(handle, HostMemory{memory.get(), bytes}).first;
  };
  if (upload) {
    upload->add(poplar::program::Copy(
        graph.addHostToDeviceFIFO(streamNamed(name + "_upload"), type, count), tensor));
  }
  if (download) {
    download->add(poplar::program::Copy(
        tensor, graph.addDeviceToHostFIFO(streamNamed(name + "_download"), type, count)));
  }
  return memory;
}

void attachStreams(poplar::Engine& engine, const StreamMap& streams) {
  for (const auto& [handle, memory] : streams) {
    engine.connectStream(handle, memory.data, memory.data + memory.size);
  }
}

void detail::convert(abele::DataType from, const void* source, abele::DataType to,
                     void* destination, std::size_t count) {
  const abele::Array converted =
      abele::Array::copyOf(from, {static_cast<std::int64_t>(count)}, source).as(to);
  std::copy_n(converted.bytes(), converted.byteSize(), static_cast<std::byte*>(destination));
}

}  // namespace poplar_test
