#include <webp/decode.h>
#include <webp/demux.h>

#include "core/error.hpp"
#include "data/pictures/decoder.hpp"

namespace abele::data {
namespace {

class Webp : public PictureDecoder {
 public:
  explicit Webp(std::string_view bytes) : bytes_(bytes) {
    const VP8StatusCode status = WebPGetFeatures(unsignedBytes(bytes), bytes.size(), &features_);
    require(status != VP8_STATUS_NOT_ENOUGH_DATA, "it is cut short");
    require(status == VP8_STATUS_OK, "its header is damaged");
  }

  std::array<std::int64_t, 2> extent() const override {
    return {features_.height, features_.width};
  }
  /// The header counts the bytes behind its first eight.
  std::uint64_t leastFileSize() const override {
    return std::uint64_t{8} + littleEndianAt(bytes_, 4, 4);
  }
  bool endsIn(std::string_view /*tail*/) const override { return true; }

  Picture read() override {
    const WebPData data{unsignedBytes(bytes_), bytes_.size()};
    const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> parts(WebPDemux(&data),
                                                                         WebPDemuxDelete);
    WebPIterator frame{};
    require(parts != nullptr && WebPDemuxGetFrame(parts.get(), 1, &frame) != 0 &&
                frame.x_offset + frame.width <= features_.width &&
                frame.y_offset + frame.height <= features_.height,
            "its chunks are damaged");

    // A frame may cover only a part of the canvas, and the rest is transparent.
    Picture picture(features_.height, features_.width, 4);
    std::uint8_t* corner = picture.at(frame.y_offset, frame.x_offset);
    const std::size_t room = picture.bytes.data() + picture.bytes.size() - corner;
    require(WebPDecodeRGBAInto(frame.fragment.bytes, frame.fragment.size, corner, room,
                               4 * features_.width) != nullptr,
            "its pixels are damaged");

    WebPChunkIterator exif{};
    if (WebPDemuxGetChunk(parts.get(), "EXIF", 1, &exif) == 0) return picture;
    return upright(
        std::move(picture),
        orientationIn({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size}));
  }

 private:
  std::string_view bytes_;
  WebPBitstreamFeatures features_{};
};

}  // namespace

std::unique_ptr<PictureDecoder> webpDecoder(std::string_view bytes) {
  return std::make_unique<Webp>(bytes);
}

}  // namespace abele::data
