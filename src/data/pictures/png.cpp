// An error is thrown through libpng's frames, as it is through libjpeg's.

#include <png.h>

#include <cstring>

#include "core/error.hpp"
#include "data/bounds.hpp"
#include "data/pictures/decoder.hpp"

namespace abele::data {
namespace {

class Png : public PictureDecoder {
 public:
  explicit Png(std::string_view bytes) : rest_(bytes) {
    if (state_.info == nullptr) throw std::bad_alloc();
    png_set_read_fn(state_.png, &rest_, take);
    png_set_user_limits(state_.png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours say more.
    // Texts and profiles are of no use here, and a thousand of them could inflate to 8 MB each.
    png_set_keep_unknown_chunks(state_.png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(state_.png, PNG_HANDLE_CHUNK_AS_DEFAULT, unsignedBytes("eXIf"), 1);
    png_read_info(state_.png, state_.info);
  }

  std::array<std::int64_t, 2> extent() const override {
    return {png_get_image_height(state_.png, state_.info),
            png_get_image_width(state_.png, state_.info)};
  }

  std::uint64_t leastFileSize() const override {
    return extent()[0] * png_get_rowbytes(state_.png, state_.info) / greatestInflation;
  }

  bool endsIn(std::string_view tail) const override {
    return tail.find("IEND\xae\x42\x60\x82") != std::string_view::npos;
  }

  Picture read() override {
    const auto& [png, info] = state_;
    const auto [height, width] = extent();
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, info);
    Picture picture(height, width, png_get_channels(png, info));
    std::vector<png_bytep> rows(height);
    for (std::int64_t y = 0; y < height; ++y) rows[y] = picture.at(y, 0);
    png_read_image(png, rows.data());
    png_read_end(png, info);

    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(png, info, &size, &exif) == 0) return picture;
    return upright(std::move(picture), orientationIn({reinterpret_cast<const char*>(exif), size}));
  }

 private:
  [[noreturn]] static void refuse(png_structp /*png*/, const char* message) { fail("{}", message); }
  /// libpng warns only of chunks that do not change the pixels.
  static void ignore(png_structp /*png*/, const char* /*message*/) {}

  static void take(png_structp png, png_bytep to, std::size_t count) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
    require(count <= rest.size(), "it is cut short");
    std::memcpy(to, rest.data(), count);
    rest.remove_prefix(count);
  }

  struct State {
    State() = default;
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() { png_destroy_read_struct(&png, &info, nullptr); }

    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, refuse, ignore);
    png_infop info = png_create_info_struct(png);
  };

  std::string_view rest_;
  State state_;
};

}  // namespace

std::unique_ptr<PictureDecoder> pngDecoder(std::string_view bytes) {
  return std::make_unique<Png>(bytes);
}

}  // namespace abele::data
