#include "abele/dataset.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <thread>

#include "abele/error.hpp"
#include "core/files.hpp"
#include "data/conversion.hpp"
#include "data/pictures/inputs.hpp"
#include "data/read_ahead.hpp"
#include "support/random.hpp"
#include "support/scratch_folder.hpp"

namespace abele {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string npy(const std::string& type, const std::string& shape, const std::string& elements,
                const std::string& fortranOrder = "False") {
  const std::string header = "{'descr': '" + type + "', 'fortran_order': " + fortranOrder +
                             ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY" + std::string{1, 0, static_cast<char>(header.size()), 0} + header + elements;
}

Array parsed(const std::string& bytes) { return loadNpy(ScratchFolder().write("a.npy", bytes)); }

TEST(Npy, ReadsBigEndianElementsInFortranOrder) {
  const Array array = parsed(npy(">i2", "(2, 3)", {0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 1, 0}, "True"));
  EXPECT_THAT(array.shape(), ElementsAre(2, 3));
  EXPECT_THAT(array.toVector<int>(), ElementsAre(1, 3, 5, 2, 4, 256));
}

TEST(Npy, SaysWhatIsWrongWithAFile) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"hello, this is text", "not a NumPy array"},
      {npy("<f4", "(2,)", "1234567"), "takes 8 bytes, and there are 7"},
      {npy("|u1", "(2,)", "123"), "more data than its shape [2]"},
      {npy("<f8", "(1000000, 1000000000)", ""), "takes 8000000000000000 bytes"},
      {npy("<f4", "(4294967296, 4294967296)", ""), "too many elements"},
      {npy("<f4", "(-1,)", ""), "negative"},
      {npy("<f4", "(two,)", ""), "not a tuple of sizes"},
      {npy("<f16", "()", ""), "unknown type"},
      {npy("<c8", "()", ""), "complex numbers"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { parsed(each.first); },
                ThrowsMessage<Error>(testing::AllOf(HasSubstr("a.npy"), HasSubstr(each.second))));
  }
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string whole = npy("<i2", "(2,)", "1234");
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THROW(parsed(whole.substr(0, length)), Error) << length;
  }
}

TEST(Npz, ReadsWhatItWroteAndWritesTheSameBytesAgain) {
  test::Random random(1);
  const Arrays arrays = {{"/net/scores:0", random.array(DataType::FLOAT16, {3, 1, 5})},
                         {"scalar", random.array(DataType::DOUBLE, {})},
                         {"large", random.array(DataType::INT64, {20000}, -9, 9)},
                         {"empty", Array(DataType::BOOL, {0, 2})}};
  const ScratchFolder folder;
  saveNpz(folder / "a.npz", arrays);
  const Arrays loaded = loadNpz(folder / "a.npz");
  ASSERT_EQ(loaded.size(), arrays.size());
  for (const auto& [name, array] : arrays) {
    EXPECT_EQ(loaded.at(name).type(), array.type());
    EXPECT_EQ(loaded.at(name).shape(), array.shape());
    EXPECT_EQ(loaded.at(name).toVector<double>(), array.toVector<double>());
  }
  saveNpz(folder / "b.npz", loaded);
  EXPECT_EQ(readFile(folder / "b.npz"), readFile(folder / "a.npz"));
}

TEST(Dataset, LeavesALargeArrayInItsFile) {
  constexpr std::int64_t rows = 4200;
  constexpr std::int64_t width = 4096;
  const Array large(DataType::INT32, {rows, width});
  for (std::int32_t row = 0; row < rows; ++row)
    large.data<std::int32_t>()[(row + 1) * width - 1] = row;
  const ScratchFolder folder;
  saveNpz(folder / "a.npz", {{"first", Array::of<int>({}, {7})}, {"x", large}});
  const Dataset data = Dataset::load(folder / "a.npz");
  EXPECT_LT(data.memoryHeld(), 100);
  const Array read = data.subset({rows - 1, 5, 6}).arrays().at("x");
  const auto* last = read.data<std::int32_t>() + width - 1;
  EXPECT_THAT((std::vector{last[0], last[width], last[2 * width]}), ElementsAre(rows - 1, 5, 6));
}

TEST(Augmentation, DependsOnlyOnTheSeedTheEpochAndTheSample) {
  const data::Source bytes(test::Random(1).array(DataType::UINT8, {40, 6, 6}, 0, 255));
  const auto reader = [&](const DataOptions& options) {
    return [source = data::inputsOf(data::picturesIn(bytes, std::nullopt).value(),
                                    {{6, 6}, {6, 6}, false, {0}, {1}}, options)](
               const std::vector<std::int64_t>& samples, std::optional<data::Draw> draw) {
      return source.read(samples, 1, draw).rows(0, 1).toVector<float>();
    };
  };
  const auto cropped = reader({.crop = true});
  EXPECT_EQ(cropped({3, 1, 2}, {{1, 0}}), cropped({3}, {{1, 0}}));
  EXPECT_NE(cropped({3}, {{1, 0}}), cropped({3}, {{1, 1}}));
  EXPECT_NE(cropped({3}, {{1, 0}}), cropped({3}, {{2, 0}}));

  const auto flipped = reader({.flip = true});
  int mirrored = 0;
  for (std::int64_t sample = 0; sample < 40; ++sample) {
    std::vector<float> plain = cropped({sample}, std::nullopt);
    if (flipped({sample}, {{1, 0}}) == plain) continue;
    for (auto row = plain.begin(); row != plain.end(); row += 6) std::reverse(row, row + 6);
    EXPECT_EQ(flipped({sample}, {{1, 0}}), plain);
    ++mirrored;
  }
  EXPECT_NEAR(mirrored, 20, 10);
}

TEST(ReadAhead, GathersSlowBatchesOnAnotherThreadAndKeepsTheirOrder) {
  const std::thread::id caller = std::this_thread::get_id();
  data::ReadAhead reader(3, [&](std::size_t index) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (index == 2) throw Error("damaged");
    const std::size_t elsewhere = std::this_thread::get_id() == caller ? 0 : 1;
    return Arrays{{"", Array::of<std::size_t>({2}, {index, elsewhere})}};
  });
  EXPECT_THAT(reader.next().at("").toVector<int>(), ElementsAre(0, 0));
  EXPECT_THAT(reader.next().at("").toVector<int>(), ElementsAre(1, 1));
  EXPECT_THROW(reader.next(), Error);
}

template <class T>
bool converts(T value, DataType type) {
  try {
    data::requireConvertible(Array::of<T>({}, {value}), type, "it");
    return true;
  } catch (const Error&) {
    return false;
  }
}

TEST(Conversion, OnlyFloatsMayRound) {
  EXPECT_TRUE(converts(0.1, DataType::FLOAT));
  EXPECT_TRUE(converts(-3.0F, DataType::INT8));
  EXPECT_TRUE(converts(1, DataType::BOOL));
  EXPECT_FALSE(converts(2, DataType::BOOL));
  EXPECT_FALSE(converts(70000.0F, DataType::FLOAT16));
  EXPECT_FALSE(converts(16777217, DataType::FLOAT));
  EXPECT_FALSE(converts(-1, DataType::UINT32));
  EXPECT_FALSE(converts(0x1p63, DataType::INT64));
  EXPECT_FALSE(converts(std::nan(""), DataType::INT64));
}

}  // namespace
}  // namespace abele
