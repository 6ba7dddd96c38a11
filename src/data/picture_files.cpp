// libjpeg and libpng report an error by a call that must not return. Ours throw: C code has unwind
// tables on every platform that Abele runs on.

#include "data/picture_files.hpp"

// clang-format off
#include <cstdio>  // jpeglib.h needs it first.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on
#include <libexif/exif-data.h>
#include <png.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "data/bounds.hpp"
#include "data/file.hpp"

namespace abele::data {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view exifMagic = "Exif\0\0"sv;

const unsigned char* unsignedBytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

/// `exif` starts with its magic.
int orientationIn(std::string_view exif) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(unsignedBytes(exif), exif.size()), exif_data_unref);
  if (!data) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

/// CMYK is stored as Adobe does it, with 255 for no ink.
Picture fromInks(const Picture& inks) {
  Picture picture(inks.height, inks.width, 3);
  for (std::int64_t i = 0; i < inks.height * inks.width; ++i) {
    const std::uint8_t* ink = &inks.bytes[4 * i];
    for (int c = 0; c < 3; ++c) picture.bytes[3 * i + c] = (ink[c] * ink[3] + 127) / 255;
  }
  return picture;
}

class Jpeg {
 public:
  explicit Jpeg(std::string_view bytes) {
    info_.err = jpeg_std_error(&errors_);
    errors_.error_exit = refuse;
    errors_.emit_message = refuseLostPixels;
    jpeg_create_decompress(&info_);
    owner_.reset(&info_);
    info_.progress = &progress_;
    jpeg_mem_src(&info_, unsignedBytes(bytes), bytes.size());
    info_.client_data = &exif_;
    jpeg_set_marker_processor(&info_, JPEG_APP0 + 1, keepFirstExif);
    jpeg_read_header(&info_, TRUE);
    require(info_.num_components == 1 || info_.out_color_space != JCS_UNKNOWN, "it has {} channels",
            info_.num_components);
  }

  std::array<std::int64_t, 2> extent() const { return {info_.image_height, info_.image_width}; }
  /// Each block of 64 pixels takes a bit, and twice as many may share one.
  std::uint64_t leastFileSize() const { return extent()[0] * extent()[1] / (2 * 64 * 8); }

  Picture read() {
    Picture picture(info_.image_height, info_.image_width, info_.num_components);
    jpeg_start_decompress(&info_);
    expect(info_.output_components == picture.channels, "libjpeg keeps the number of channels");
    while (info_.output_scanline < info_.output_height) {
      JSAMPROW row = picture.at(info_.output_scanline, 0);
      jpeg_read_scanlines(&info_, &row, 1);
    }
    return upright(picture.channels == 4 ? fromInks(picture) : std::move(picture),
                   exif_.empty() ? 1 : orientationIn(exif_));
  }

 private:
  [[noreturn]] static void refuse(j_common_ptr info) {
    std::array<char, JMSG_LENGTH_MAX> message{};
    info->err->format_message(info, message.data());
    fail("{}", message.data());
  }

  /// libjpeg only warns of these, and makes up the pixels.
  static void refuseLostPixels(j_common_ptr info, int /*level*/) {
    constexpr std::array lossy = {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE,
                                  JWRN_MUST_RESYNC};
    if (std::ranges::count(lossy, info->err->msg_code) > 0) refuse(info);
  }

  /// A scan of a few bytes costs a pass over all the pixels.
  static void limitScans(j_common_ptr info) {
    constexpr int most = 100;
    require(reinterpret_cast<j_decompress_ptr>(info)->input_scan_number <= most,
            "it has more than {} scans", most);
  }

  /// libjpeg's own way of keeping markers takes quadratic time.
  static boolean keepFirstExif(j_decompress_ptr info) {
    const std::string_view rest(reinterpret_cast<const char*>(info->src->next_input_byte),
                                info->src->bytes_in_buffer);
    require(rest.size() >= 2, "it is cut short");
    const int length = std::max(unsignedBytes(rest)[0] << 8 | unsignedBytes(rest)[1], 2);
    const std::string_view data = rest.substr(2, length - 2);
    auto& exif = *static_cast<std::string_view*>(info->client_data);
    if (exif.empty() && data.starts_with(exifMagic)) exif = data;
    info->src->skip_input_data(info, length);
    return TRUE;
  }

  std::string_view exif_;
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = limitScans};
  jpeg_decompress_struct info_{};
  std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner_{
      nullptr, jpeg_destroy_decompress};
};

class Png {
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

  std::array<std::int64_t, 2> extent() const {
    return {png_get_image_height(state_.png, state_.info),
            png_get_image_width(state_.png, state_.info)};
  }

  std::uint64_t leastFileSize() const {
    return extent()[0] * png_get_rowbytes(state_.png, state_.info) / greatestInflation;
  }

  Picture read() {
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
    return upright(std::move(picture),
                   orientationIn(std::string(exifMagic).append(exif, exif + size)));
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

/// Calls `use` with a Jpeg or a Png whose header can be believed, and the size of the file.
template <class Use>
auto withDecoder(const std::string& path, const Use& use) {
  const File file(path);
  const std::shared_ptr<const char> mapped = file.map();
  const std::string_view bytes(mapped.get(), file.size());
  const auto checked = [&](auto&& decoder) {
    const auto [height, width] = decoder.extent();
    requirePictureSize(height, width);
    require(decoder.leastFileSize() <= bytes.size(),
            "it is cut short: {} bytes cannot hold its {} x {} pixels", bytes.size(), height,
            width);
    return use(decoder, bytes.size());
  };
  return whileReading(path, [&] {
    if (bytes.starts_with("\xff\xd8")) return checked(Jpeg(bytes));
    require(bytes.starts_with("\x89PNG"), "it is neither JPEG nor PNG; convert or remove it");
    return checked(Png(bytes));
  });
}

}  // namespace

bool isNamedAsPicture(const std::string& path) {
  const std::string extension = extensionOf(path);
  return extension == ".jpg" || extension == ".jpeg" || extension == ".jfif" || extension == ".png";
}

std::size_t checkPicture(const std::string& path) {
  return withDecoder(path, [](const auto& decoder, std::size_t fileSize) {
    const auto [height, width] = decoder.extent();
    // Four channels, a converted copy, and a progressive JPEG's coefficients.
    constexpr std::size_t bytesPerPixel = 12;
    return fileSize + bytesPerPixel * height * width;
  });
}

Picture readPicture(const std::string& path) {
  return withDecoder(path, [](auto& decoder, std::size_t) { return decoder.read(); });
}

}  // namespace abele::data
