#include "step_io.hpp"

namespace abele::python {

ArrayStepIO::ArrayStepIO(const NamedObjects& inputs, const NamedObjects& outputs)
    : buffers_(wrap(inputs, Access::ReadInPlace), wrap(outputs, Access::WriteInPlace)) {}

std::map<std::string, popart::IArray&> ArrayStepIO::wrap(const NamedObjects& objects,
                                                         Access access) {
  std::map<std::string, popart::IArray&> wrapped;
  for (const auto& [id, object] : objects) {
    wrapped.emplace(id, arrays_.emplace_back(toArray(id, object, access)));
  }
  return wrapped;
}

void ArrayStepIO::beginRun(const Transfers& inputs, const Transfers& anchors) {
  buffers_.enableRuntimeAsserts(runtimeAssertsEnabled());
  buffers_.beginRun(inputs, anchors);
  signals_.postpone();
}

popart::ConstVoidData ArrayStepIO::in(const std::string& id, std::int64_t count, bool prefetch) {
  signals_.check();
  return buffers_.in(id, count, prefetch);
}

void ArrayStepIO::inComplete(const std::string& id, std::int64_t count) {
  buffers_.inComplete(id, count);
}

popart::MutableVoidData ArrayStepIO::out(const std::string& id, std::int64_t count) {
  return buffers_.out(id, count);
}

void ArrayStepIO::outComplete(const std::string& id) { buffers_.outComplete(id); }

popart::MutableVoidData CallbackStepIO::hold(const std::string& id, py::handle object,
                                             Access access) {
  Array& array = held_[{std::this_thread::get_id(), id, access}];
  try {
    array = toArray(id, object, access);
  } catch (const Error& error) {
    throw popart::runtime_error(error.what());  // Poplar would report a plain Error as its own.
  }
  return {array.bytes(), {array.type(), array.shape()}};
}

popart::ConstVoidData CallbackStepIO::in(const std::string& id, std::int64_t /*count*/,
                                         bool prefetch) {
  const Callback callback;
  const auto [data, info] = hold(id, callbacks_.attr("input_callback")(id, prefetch), Access::Read);
  return {data, info};
}

void CallbackStepIO::inComplete(const std::string& id, std::int64_t /*count*/) {
  const Callback callback;
  callbacks_.attr("input_complete_callback")(id);
}

popart::MutableVoidData CallbackStepIO::out(const std::string& id, std::int64_t /*count*/) {
  const Callback callback;
  return hold(id, callbacks_.attr("output_callback")(id), Access::WriteInPlace);
}

void CallbackStepIO::outComplete(const std::string& id) {
  const Callback callback;
  callbacks_.attr("output_complete_callback")(id);
}

}  // namespace abele::python
