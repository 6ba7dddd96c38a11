#include "cpu/profile.hpp"

#include <utility>

#include "cpu/kernel.hpp"

namespace abele::cpu {

class Profile::Timer final : public Kernel {
 public:
  Timer(std::unique_ptr<Kernel> kernel, Profile& profile, Entry& entry)
      : kernel_(std::move(kernel)), profile_(profile), entry_(entry) {}

  std::size_t workspaceBytes() const override { return kernel_->workspaceBytes(); }

  void run(std::byte* workspace) override {
    const bool keepsSpan = profile_.spans_++ < mostSpans;
    const auto start = std::chrono::steady_clock::now();
    kernel_->run(workspace);
    const Duration length = std::chrono::steady_clock::now() - start;
    ++entry_.runs;
    entry_.total += length;
    if (keepsSpan) entry_.spans.push_back({start - profile_.origin_, length});
  }

 private:
  std::unique_ptr<Kernel> kernel_;
  Profile& profile_;
  Entry& entry_;
};

std::unique_ptr<Kernel> Profile::timed(std::unique_ptr<Kernel> kernel, Entry entry) {
  return std::make_unique<Timer>(std::move(kernel), *this, entries_.emplace_back(std::move(entry)));
}

}  // namespace abele::cpu
