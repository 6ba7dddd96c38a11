#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace poplar {

/// Feeds or drains a stream. Each Copy calls fetch and then complete.
class StreamCallback {
 public:
  enum class Result { Success, NotAvailable };

  virtual ~StreamCallback() = default;

  /// Fills or reads the elements of one Copy.
  virtual void fetch(void* elements) = 0;
  virtual void complete() {}
  /// Never called: there is no transfer to hide.
  virtual Result prefetch(void*) { return Result::NotAvailable; }
  virtual void invalidatePrefetched() {}
};

/// A StreamCallback, or anything that can be called as its fetch.
class StreamCallbackHandle {
 public:
  template <class Callback, class = std::enable_if_t<std::is_base_of_v<StreamCallback, Callback>>>
  StreamCallbackHandle(std::unique_ptr<Callback> callback)
      : transfer_([shared = std::shared_ptr<StreamCallback>(std::move(callback))](void* elements) {
          shared->fetch(elements);
          shared->complete();
        }) {}
  template <class Fetch, class = std::enable_if_t<std::is_invocable_v<Fetch&, void*>>>
  StreamCallbackHandle(Fetch fetch)
      : transfer_([shared = std::make_shared<Fetch>(std::move(fetch))](void* elements) {
          (*shared)(elements);
        }) {}

  void transfer(void* elements) const { transfer_(elements); }

 private:
  std::function<void(void*)> transfer_;
};

}  // namespace poplar
