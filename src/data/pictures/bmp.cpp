// Windows's bitmaps: a header for the file, one for the picture, masks or a palette, and the rows.

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "data/bounds.hpp"
#include "data/pictures/decoder.hpp"

namespace abele::data {
namespace {

class Bmp : public PictureDecoder {
 public:
  /// Where the picture's header starts, with its own size, which tells its version.
  static constexpr std::size_t headerStart = 14;

  explicit Bmp(std::string_view bytes) : bytes_(bytes), rowsStart_(number(10, 4)) {
    const std::size_t headerSize = number(headerStart, 4);
    const bool isOldest = headerSize == 12;
    width_ = isOldest ? number(18, 2) : signedNumber(18);
    height_ = isOldest ? number(20, 2) : signedNumber(22);
    isTopDown_ = height_ < 0;
    height_ = std::abs(height_);
    bits_ = number(isOldest ? 24 : 28, 2);
    const std::int64_t compression = isOldest ? std::int64_t{Plain} : number(30, 4);
    hasRuns_ = (compression == RunsOf8 && bits_ == 8) || (compression == RunsOf4 && bits_ == 4);
    const bool hasMasks = (compression == Masks || compression == MasksWithOpacity) && bits_ > 8;
    require(bits_ == 24 || (std::has_single_bit<std::uint64_t>(bits_) && bits_ <= 32),
            "it is a BMP of {} bits a pixel, which Abele does not read", bits_);
    require(compression == Plain || hasRuns_ || hasMasks,
            "it is a BMP of {} bits a pixel with compression {}, which Abele does not read", bits_,
            compression);

    const std::size_t headerEnd = headerStart + headerSize;
    require(rowsStart_ >= headerEnd, "its pixels start within its header");
    if (bits_ <= 8) {
      readPalette(headerEnd, isOldest ? 3 : 4, isOldest ? 0 : number(46, 4));
    } else if (hasMasks) {
      readMasks(headerSize >= 56 || compression == MasksWithOpacity ? 4 : 3);
    } else {
      masks_ = bits_ == 16 ? MaskList{0x7c00, 0x3e0, 0x1f} : MaskList{0xff0000, 0xff00, 0xff};
    }
  }

  std::array<std::int64_t, 2> extent() const override { return {height_, width_}; }

  /// Runs pack 255 pixels into two bytes. They may also skip, and for that get deflate's allowance.
  std::uint64_t leastFileSize() const override {
    return rowsStart_ + (hasRuns_ ? height_ * width_ / greatestInflation
                                  : (height_ - 1) * rowSize() + ceilDiv(width_ * bits_, 8));
  }

  bool endsIn(std::string_view tail) const override {
    return !hasRuns_ || tail.ends_with(std::string{0, EndOfPicture});
  }

  Picture read() override {
    Picture picture(height_, width_, masks_.back() != 0 ? 4 : 3);
    if (hasRuns_) {
      readRuns(picture);
    } else if (bits_ <= 8) {
      readIndices(picture);
    } else {
      readColours(picture);
    }
    return picture;
  }

 private:
  enum Compression : std::int64_t {
    Plain = 0,
    RunsOf8 = 1,
    RunsOf4 = 2,
    Masks = 3,
    MasksWithOpacity = 6
  };
  /// What follows a run of no pixels. Any greater number counts pixels that are spelt out.
  enum Escape : char { EndOfRow = 0, EndOfPicture = 1, Skip = 2 };
  /// For red, green, blue and opacity.
  using MaskList = std::array<std::uint32_t, 4>;

  std::int64_t number(std::size_t at, std::size_t width) const {
    return littleEndianAt(bytes_, at, width);
  }
  std::int64_t signedNumber(std::size_t at) const {
    return static_cast<std::int32_t>(number(at, 4));
  }
  std::int64_t rowSize() const { return 4 * ceilDiv(width_ * bits_, 32); }

  void readPalette(std::size_t start, std::size_t entrySize, std::size_t stated) {
    const std::size_t most = std::size_t{1} << bits_;
    const std::size_t count = stated == 0 ? most : std::min(stated, most);
    // Some programs forget the palette when they say where the rows start.
    if (rowsStart_ == start) rowsStart_ += count * entrySize;
    for (std::size_t i = 0; i < std::min(count, (rowsStart_ - start) / entrySize); ++i) {
      for (std::size_t c = 0; c < 3; ++c) palette_[i][c] = number(start + i * entrySize + 2 - c, 1);
    }
  }

  /// They lie at the same place, whether the header holds them or they follow it.
  void readMasks(std::size_t count) {
    for (std::size_t c = 0; c < count; ++c) masks_[c] = number(54 + 4 * c, 4);
    require((masks_[0] | masks_[1] | masks_[2]) != 0, "its masks leave no bits for colours");
  }

  /// `y` counts rows in the order of the file.
  std::uint8_t* pixel(Picture& picture, std::int64_t y, std::int64_t x) const {
    return picture.at(isTopDown_ ? y : height_ - 1 - y, x);
  }

  /// The one at `place` among the indices that are packed from the byte `start` on.
  std::int64_t indexAt(std::size_t start, std::int64_t place) const {
    const std::int64_t bit = place * bits_;
    return number(start + bit / 8, 1) >> (8 - bits_ - bit % 8) & ((1 << bits_) - 1);
  }

  /// Runs may go on into the padding of a row.
  void paint(Picture& picture, std::int64_t y, std::int64_t x, std::int64_t index) const {
    if (x < width_) std::ranges::copy(palette_[index], pixel(picture, y, x));
  }

  void readIndices(Picture& picture) const {
    for (std::int64_t y = 0; y < height_; ++y) {
      const std::size_t start = rowsStart_ + y * rowSize();
      for (std::int64_t x = 0; x < width_; ++x) paint(picture, y, x, indexAt(start, x));
    }
  }

  /// What the runs skip has the first colour.
  void readRuns(Picture& picture) const {
    for (std::int64_t y = 0; y < height_; ++y) {
      for (std::int64_t x = 0; x < width_; ++x) paint(picture, y, x, 0);
    }
    std::size_t at = rowsStart_;
    for (std::int64_t y = 0, x = 0; y < height_ - 1 || (y == height_ - 1 && x < width_);) {
      const std::int64_t count = number(at, 1);
      const std::int64_t code = number(at + 1, 1);
      at += 2;
      if (count > 0) {
        for (std::int64_t i = 0; i < count && x < width_; ++i)
          paint(picture, y, x++, indexAt(at - 1, i % (8 / bits_)));
      } else if (code == EndOfPicture) {
        return;
      } else if (code == EndOfRow) {
        x = 0;
        ++y;
      } else if (code == Skip) {
        x += number(at, 1);
        y += number(at + 1, 1);
        at += 2;
      } else {
        for (std::int64_t i = 0; i < code; ++i) paint(picture, y, x++, indexAt(at, i));
        at += 2 * ceilDiv(code * bits_, 16);
      }
    }
  }

  void readColours(Picture& picture) const {
    const std::size_t pixelSize = bits_ / 8;
    std::uint32_t bitsInUse = 0;
    for (std::int64_t y = 0; y < height_; ++y) {
      const std::size_t start = rowsStart_ + y * rowSize();
      std::uint8_t* to = pixel(picture, y, 0);
      for (std::int64_t x = 0; x < width_; ++x) {
        const std::uint64_t word = number(start + x * pixelSize, pixelSize);
        bitsInUse |= word;
        for (std::int64_t c = 0; c < picture.channels; ++c)
          *to++ = masks_[c] == 0 ? 0 : (word & masks_[c]) * 255 / masks_[c];
      }
    }
    // Some programs give opacity a mask, and leave it at 0.
    if (picture.channels == 3 || (bitsInUse & masks_.back()) != 0) return;
    for (std::size_t i = 3; i < picture.bytes.size(); i += 4) picture.bytes[i] = 255;
  }

  std::string_view bytes_;
  std::size_t rowsStart_;
  std::int64_t height_;
  std::int64_t width_;
  std::int64_t bits_;
  bool isTopDown_;
  bool hasRuns_;
  MaskList masks_{};
  std::array<std::array<std::uint8_t, 3>, 256> palette_{};
};

}  // namespace

bool startsAsBmp(std::string_view bytes) {
  constexpr std::array<std::uint32_t, 7> headerSizes = {12, 40, 52, 56, 64, 108, 124};
  return bytes.starts_with("BM") && bytes.size() >= Bmp::headerStart + 4 &&
         std::ranges::count(headerSizes, littleEndianAt(bytes, Bmp::headerStart, 4)) > 0;
}

std::unique_ptr<PictureDecoder> bmpDecoder(std::string_view bytes) {
  return std::make_unique<Bmp>(bytes);
}

}  // namespace abele::data
