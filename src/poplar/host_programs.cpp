// The programs that need the host: each is a HostCall and the action that serves it.

#include "poplar/emission.hpp"

namespace poplar::program {
namespace {

using abele::Emitter;
using abele::HostAction;
using abele::programOf;
using abele::require;
using abele::stepName;
using abele::program::Builder;
using abele::program::View;

using Tensors = std::vector<Tensor>;

Program hostCall(const Tensors& inputs, const Tensors& outputs, const std::string& name,
                 const HostAction& action) {
  for (const Tensor& output : outputs) abele::requireWriteable(output, name);
  return programOf([=](Builder& builder, Emitter& emitter) {
    const auto viewsOf = [&](const Tensors& tensors) {
      std::vector<View> views;
      views.reserve(tensors.size());
      for (const Tensor& tensor : tensors) views.push_back(emitter.view(tensor, name));
      return views;
    };
    builder.hostCall(emitter.add(action), viewsOf(inputs), viewsOf(outputs), name);
  });
}

/// Checks that the graph being compiled has this very stream, buffer or function. Another graph's
/// could have the same handle and another size.
template <class T>
Program ownedBy(std::map<std::string, T> abele::HostInterface::* table, const T& object) {
  return programOf([=](Builder&, Emitter& emitter) {
    const auto found = (emitter.host().*table).find(object.handle());
    require<control_program_error>(
        found != (emitter.host().*table).end() && found->second == object,
        "'{}' belongs to another graph", object.handle());
  });
}

Program streamCopy(const DataStream& stream, const Tensor& tensor, DataStreamType direction,
                   const DebugContext& debugContext) {
  const std::string& handle = stream.handle();
  const std::string name = stepName(debugContext, fmt::format("Copy of stream '{}'", handle));
  const bool inward = direction == DataStreamType::HostToDeviceFIFO;
  require<control_program_error>(stream.type() == direction, "{}: the stream goes {} the host",
                                 name, inward ? "to" : "from");
  abele::requireMatch(tensor, stream.elementType(), stream.numElements(), name);
  const abele::host::CopyStream transfer{handle};
  return Sequence(
      ownedBy(&abele::HostInterface::streams, stream),
      programOf([=](Builder&, Emitter& emitter) { emitter.streams.insert(handle); }),
      inward ? hostCall({}, {tensor}, name, transfer) : hostCall({tensor}, {}, name, transfer));
}

/// Without a valid `rows`, it copies row 0.
Program remoteCopy(const RemoteBuffer& buffer, const Tensor& tensor, const Tensor& rows,
                   bool inward, const DebugContext& debugContext) {
  const std::string& handle = buffer.handle();
  const std::string name = stepName(debugContext, fmt::format("Copy of buffer '{}'", handle));
  const std::int64_t count = rows.valid() ? rows.numElements() : 1;
  const abele::DataType rowType = rows.valid() ? rows.elementType().dataType() : INT.dataType();
  require<control_program_error>(isInteger(rowType), "{}: the rows must be integers, not {}", name,
                                 abele::poplarType(rowType));
  abele::requireMatch(tensor, buffer.elementType(), count * buffer.numElements(), name);

  const abele::host::CopyRows transfer{handle, count,
                                       rows.valid() ? std::optional(rowType) : std::nullopt};
  Tensors inputs;
  Tensors outputs;
  (inward ? outputs : inputs).push_back(tensor);
  if (rows.valid()) inputs.push_back(rows);
  return Sequence(ownedBy(&abele::HostInterface::remoteBuffers, buffer),
                  hostCall(inputs, outputs, name, transfer));
}

void requireArguments(ArrayRef<Tensor> tensors, const std::vector<HostFunction::Argument>& declared,
                      const std::string& name) {
  require<control_program_error>(tensors.size() == declared.size(),
                                 "{}: {} tensors were given where {} were declared", name,
                                 tensors.size(), declared.size());
  for (std::size_t i = 0; i < declared.size(); ++i) {
    abele::requireMatch(tensors[i], declared[i].first, declared[i].second, name);
  }
}

Program functionCall(const HostFunction& function, ArrayRef<Tensor> inputs,
                     ArrayRef<Tensor> outputs, const DebugContext& debugContext) {
  const std::string& handle = function.handle();
  const std::string name = stepName(debugContext, fmt::format("Call of '{}'", handle));
  requireArguments(inputs, function.inputs(), name);
  requireArguments(outputs, function.outputs(), name);
  const abele::host::CallFunction call{handle};
  return Sequence(ownedBy(&abele::HostInterface::functions, function),
                  hostCall(inputs.cloneAsVector(), outputs.cloneAsVector(), name, call));
}

abele::host::Print textOf(const std::string& title, const Tensor& tensor,
                          const PrintTensorFmt& format = PrintTensorFmt()) {
  return {title, tensor.elementType().dataType(), abele::shapeOf(tensor), format};
}

Program stopOf(const Tensors& inputs, const abele::host::Stop& stop) {
  return hostCall(inputs, {}, stop.step, stop);
}

}  // namespace

Copy::Copy(const DataStream& source, const Tensor& destination, bool /*optimiseMemory*/,
           const DebugContext& debugContext)
    : Program(streamCopy(source, destination, DataStreamType::HostToDeviceFIFO, debugContext)) {}

Copy::Copy(const Tensor& source, const DataStream& destination, bool /*optimiseMemory*/,
           const DebugContext& debugContext)
    : Program(streamCopy(destination, source, DataStreamType::DeviceToHostFIFO, debugContext)) {}

Copy::Copy(const RemoteBuffer& source, const Tensor& destination, const DebugContext& debugContext)
    : Copy(source, destination, Tensor(), debugContext) {}

Copy::Copy(const Tensor& source, const RemoteBuffer& destination, const DebugContext& debugContext)
    : Copy(source, destination, Tensor(), debugContext) {}

Copy::Copy(const RemoteBuffer& source, const Tensor& destination, const Tensor& rows,
           const DebugContext& debugContext)
    : Program(remoteCopy(source, destination, rows, /*inward=*/true, debugContext)) {}

Copy::Copy(const Tensor& source, const RemoteBuffer& destination, const Tensor& rows,
           const DebugContext& debugContext)
    : Program(remoteCopy(destination, source, rows, /*inward=*/false, debugContext)) {}

Call::Call(const HostFunction& function, ArrayRef<Tensor> inputs, ArrayRef<Tensor> outputs,
           const DebugContext& debugContext)
    : Program(functionCall(function, inputs, outputs, debugContext)) {}

PrintTensor::PrintTensor(const std::string& title, const Tensor& tensor,
                         const PrintTensorFmt& format, const DebugContext& debugContext)
    : Program(hostCall({tensor}, {}, stepName(debugContext, "PrintTensor"),
                       textOf(title, tensor, format))) {}

Abort::Abort(const std::string& message, const DebugContext& debugContext)
    : Program(stopOf({}, {stepName(debugContext, "Abort"), message})) {}

ErrorProgram::ErrorProgram(const std::string& message, const Tensor& tensor,
                           const DebugContext& debugContext)
    : Program(stopOf({tensor}, {stepName(debugContext, "ErrorProgram"), textOf(message, tensor)})) {
}

}  // namespace poplar::program
