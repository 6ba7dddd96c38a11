// libjpeg reports an error by a call that must not return. Ours throws: C code has unwind tables on
// every platform that Abele runs on.

// clang-format off
#include <cstdio>  // jpeglib.h needs it first.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <algorithm>

#include "core/error.hpp"
#include "data/pictures/decoder.hpp"

namespace abele::data {
namespace {

/// CMYK is stored as Adobe does it, with 255 for no ink.
Picture fromInks(const Picture& inks) {
  Picture picture(inks.height, inks.width, 3);
  for (std::int64_t i = 0; i < inks.height * inks.width; ++i) {
    const std::uint8_t* ink = &inks.bytes[4 * i];
    for (int c = 0; c < 3; ++c) picture.bytes[3 * i + c] = (ink[c] * ink[3] + 127) / 255;
  }
  return picture;
}

class Jpeg : public PictureDecoder {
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

  std::array<std::int64_t, 2> extent() const override {
    return {info_.image_height, info_.image_width};
  }
  /// Each block of 64 pixels takes a bit, and twice as many may share one.
  std::uint64_t leastFileSize() const override { return extent()[0] * extent()[1] / (2 * 64 * 8); }
  bool endsIn(std::string_view tail) const override {
    return tail.find("\xff\xd9") != std::string_view::npos;
  }

  Picture read() override {
    Picture picture(info_.image_height, info_.image_width, info_.num_components);
    jpeg_start_decompress(&info_);
    expect(info_.output_components == picture.channels, "libjpeg keeps the number of channels");
    while (info_.output_scanline < info_.output_height) {
      JSAMPROW row = picture.at(info_.output_scanline, 0);
      jpeg_read_scanlines(&info_, &row, 1);
    }
    return upright(picture.channels == 4 ? fromInks(picture) : std::move(picture),
                   orientationIn(exif_));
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

}  // namespace

std::unique_ptr<PictureDecoder> jpegDecoder(std::string_view bytes) {
  return std::make_unique<Jpeg>(bytes);
}

}  // namespace abele::data
