#include <mpi.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.hpp"
#include "runtime/ranks/transport.hpp"

namespace abele::ranks {
namespace {

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail("MPI failed: {}", text.data());
}

class MpiTransfer final : public Transfer {
 public:
  MpiTransfer(MPI_Comm world, int tag, const Messages& sends, const Messages& receives,
              std::vector<Array>& abandoned)
      : abandoned_(abandoned) {
    for (const Message& message : receives) post(MPI_Irecv, message, tag, world);
    for (const Message& message : sends) post(MPI_Isend, message, tag, world);
  }

  ~MpiTransfer() override {
    if (done_ == 0) abandoned_.insert(abandoned_.end(), arrays_.begin(), arrays_.end());
  }

  bool isDone() override {
    check(MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done_,
                      MPI_STATUSES_IGNORE));
    return done_ != 0;
  }

 private:
  template <class Call>
  void post(const Call& call, const Message& message, int tag, MPI_Comm world) {
    // MPI counts in ints.
    constexpr std::size_t mostBytes = 1 << 30;
    const Array& array = arrays_.emplace_back(message.contents);
    for (std::size_t at = 0; at < array.byteSize(); at += mostBytes) {
      const auto count = static_cast<int>(std::min(array.byteSize() - at, mostBytes));
      check(call(array.bytes() + at, count, MPI_BYTE, message.rank, tag, world,
                 &requests_.emplace_back()));
    }
  }

  std::vector<Array>& abandoned_;
  std::vector<Array> arrays_;
  std::vector<MPI_Request> requests_;
  int done_ = 0;
};

class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(std::function<void()> beforeFinish)
      : beforeFinish_(std::move(beforeFinish)) {
    int level = MPI_THREAD_SINGLE;
    check(MPI_Initialized(&startedByProgram_));
    check(startedByProgram_ != 0
              ? MPI_Query_thread(&level)
              : MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level));
    require(level >= MPI_THREAD_SERIALIZED,
            "Abele calls MPI from several threads, so start MPI with MPI_THREAD_SERIALIZED or "
            "MPI_THREAD_MULTIPLE");
    // On a communicator of our own, no message meets one of the program's.
    check(MPI_Comm_dup(MPI_COMM_WORLD, &world_));
    check(MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN));
    check(MPI_Comm_rank(world_, &rank_));
    check(MPI_Comm_size(world_, &size_));

    // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
    const auto onDelete = [](MPI_Comm, int, void* self, void*) {
      static_cast<MpiTransport*>(self)->beforeFinish_();
      return MPI_SUCCESS;
    };
    int key = 0;
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, onDelete, &key, nullptr));
    check(MPI_Comm_set_attr(MPI_COMM_SELF, key, this));
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::string host() const override {
    std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
    int length = 0;
    check(MPI_Get_processor_name(name.data(), &length));
    return name.data();
  }

  std::unique_ptr<Transfer> start(int tag, const Messages& sends,
                                  const Messages& receives) override {
    return std::make_unique<MpiTransfer>(world_, tag, sends, receives, abandoned_);
  }

  std::optional<Message> take(int tag, std::optional<int> rank) override {
    int found = 0;
    MPI_Message handle = MPI_MESSAGE_NULL;
    MPI_Status status;
    check(MPI_Improbe(rank.value_or(MPI_ANY_SOURCE), tag, world_, &found, &handle, &status));
    if (found == 0) return std::nullopt;
    int count = 0;
    check(MPI_Get_count(&status, MPI_BYTE, &count));
    Message message{status.MPI_SOURCE, Array(DataType::UINT8, {count})};
    check(MPI_Mrecv(message.contents.bytes(), count, MPI_BYTE, &handle, MPI_STATUS_IGNORE));
    return message;
  }

  void finish() override {
    if (startedByProgram_ == 0) MPI_Finalize();
  }

 private:
  std::function<void()> beforeFinish_;
  int startedByProgram_ = 0;
  MPI_Comm world_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  /// Of transfers that were given up. MPI may still touch them.
  std::vector<Array> abandoned_;
};

}  // namespace

Transport* abeleOpenTransport(std::function<void()> beforeFinish) {
  int finished = 0;
  check(MPI_Finalized(&finished));
  require(finished == 0, "the program has ended MPI, so the ranks cannot work together");
  return new MpiTransport(std::move(beforeFinish));
}

}  // namespace abele::ranks
