#include "cpu/timings.hpp"

#include <utility>

#include "cpu/kernel.hpp"

namespace abele::cpu {

class Timings::Timer final : public Kernel {
 public:
  Timer(std::unique_ptr<Kernel> kernel, Timings& timings, Entry& entry)
      : kernel_(std::move(kernel)), timings_(timings), entry_(entry) {}

  WorkspaceSize workspaceSize() const override { return kernel_->workspaceSize(); }

  void run(const Workspace& workspace) override {
    const bool keepsSpan = timings_.spans_++ < mostSpans;
    const auto start = std::chrono::steady_clock::now();
    kernel_->run(workspace);
    const Duration length = std::chrono::steady_clock::now() - start;
    if (!entry_.continues) ++entry_.runs;
    entry_.total += length;
    if (keepsSpan) entry_.spans.push_back({start - timings_.origin_, length});
  }

 private:
  std::unique_ptr<Kernel> kernel_;
  Timings& timings_;
  Entry& entry_;
};

std::unique_ptr<Kernel> Timings::timed(std::unique_ptr<Kernel> kernel, Entry entry) {
  return std::make_unique<Timer>(std::move(kernel), *this, entries_.emplace_back(std::move(entry)));
}

void Timings::clear() {
  for (Entry& entry : entries_) entry = {entry.step, entry.replica, entry.track, entry.continues};
  spans_ = 0;
}

}  // namespace abele::cpu
