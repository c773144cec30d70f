#include "pipelines/sources/gst/chain.h"

#include <fmt/core.h>
#include <gst/video/video.h>

#include <cstring>
#include <tuple>

#include "pipelines/sources/common/source.h"
#include "pipelines/sources/gst/sample_import.h"
#include "pipelines/sources/gst/workarounds.h"
#include "saccade/error.h"

namespace saccade::gst {
namespace {

constexpr const char* kHostYuvCaps = "video/x-raw,format={NV12,I420,YV12,YUY2,UYVY,GRAY8}";
/// nvvidconv pads NV12's chroma rows further than GStreamer expects, but not I420's. It converts to BT.601,
/// and says so only when it is asked to.
constexpr const char* kJetsonHostCaps = "video/x-raw,format=I420,colorimetry=bt601";

/// Where a decoder or a camera leaves its frames.
enum class Family { software, other_hardware, cuda, jetson };

bool starts_with(const std::string& text, const char* prefix) { return text.rfind(prefix, 0) == 0; }

Family family_of(GstElementFactory* factory) {
  const std::string name = GST_OBJECT_NAME(factory);
  if (g_strcmp0(gst_plugin_feature_get_plugin_name(GST_PLUGIN_FEATURE(factory)), "nvcodec") == 0)
    return Family::cuda;
  if (starts_with(name, "nv") || starts_with(name, "omx")) return Family::jetson;
  const char* kind = gst_element_factory_get_metadata(factory, GST_ELEMENT_METADATA_KLASS);
  return std::strstr(kind, "Hardware") != nullptr ? Family::other_hardware : Family::software;
}

/// nvcodec has an element for each GPU: nvh264dec, nvh264device1dec and so on.
bool serves_gpu(const std::string& name, int gpu) {
  if (gpu <= 0) return name.find("device") == std::string::npos;
  return name.find(fmt::format("device{}", gpu)) != std::string::npos;
}

/// The greatest is chosen. In software, ranks are not trusted: OpenH264 gets B-frames wrong.
auto merit(GstElementFactory* factory) {
  const std::string name = GST_OBJECT_NAME(factory);
  const int trust = name == "jpegdec" ? 2 : starts_with(name, "avdec_") ? 1 : 0;
  return std::make_tuple(family_of(factory), trust, gst_plugin_feature_get_rank(GST_PLUGIN_FEATURE(factory)),
                         -static_cast<int>(name.size()));
}

Ref<GstElementFactory> choose_decoder(const GstCaps* caps, const ChainRequest& request) {
  // The parser can give a decoder whatever framing it wants.
  const Ref<GstCaps> stream(gst_caps_copy_nth(caps, 0));
  gst_structure_remove_fields(gst_caps_get_structure(stream.get(), 0), "stream-format", "alignment", "parsed",
                              nullptr);
  GList* all = gst_element_factory_list_get_elements(GST_ELEMENT_FACTORY_TYPE_DECODER, GST_RANK_MARGINAL);
  GstElementFactory* best = nullptr;
  for (const GList* entry = all; entry != nullptr; entry = entry->next) {
    auto* factory = GST_ELEMENT_FACTORY(entry->data);
    if (gst_element_factory_can_sink_any_caps(factory, stream.get()) == FALSE) continue;
    const Family family = family_of(factory);
    if (family != Family::software && request.route == Route::software) continue;
    if (family == Family::cuda && !serves_gpu(GST_OBJECT_NAME(factory), request.gpu)) continue;
    if (best == nullptr || merit(factory) > merit(best)) best = factory;
  }
  Ref<GstElementFactory> chosen(best == nullptr ? nullptr : GST_ELEMENT_FACTORY(gst_object_ref(best)));
  gst_plugin_feature_list_free(all);
  if (!chosen) throw Error("no decoder for " + type_of(caps) + " is installed: try gstreamer1.0-libav");
  return chosen;
}

bool is_8_bit_420(const GstCaps* caps) {
  const GstStructure* fields = gst_caps_get_structure(caps, 0);
  guint depth = 8;
  gst_structure_get_uint(fields, "bit-depth-luma", &depth);
  const char* chroma = gst_structure_get_string(fields, "chroma-format");
  return depth == 8 && (chroma == nullptr || std::strcmp(chroma, "4:2:0") == 0);
}

bool fits(const GstCaps* caps, const char* allowed) {
  return gst_caps_can_intersect(caps, Ref<GstCaps>(gst_caps_from_string(allowed)).get()) != FALSE;
}

class Builder {
 public:
  Builder(const GstCaps* caps, const ChainRequest& request)
      : caps_(caps), type_(type_of(caps)), request_(request) {
    if (request.insist || !request.decode) return;
    if (type_ != "video/x-raw")
      request_.route = sources::usable_route(
          type_ == "image/jpeg" ? sources::Origin::mjpeg : sources::Origin::h264, request.route);
    else if (has_feature(caps, kNvmmFeature))
      request_.route = sources::usable_route(sources::Origin::csi, request.route);
  }

  Chain build() {
    if (type_ != "video/x-raw")
      add_decoding();
    else if (has_feature(caps_, kNvmmFeature))
      finish_jetson(fits(caps_, kNvmmCaps));
    else if (has_feature(caps_, kCudaFeature))
      finish_cuda(fits(caps_, kCudaCaps), true);
    else
      finish_host();
    return std::move(chain_);
  }

 private:
  GstElement* add(const std::string& factory) {
    return chain_.elements.emplace_back(make_element(factory)).get();
  }

  GstElement* filter(const std::string& caps) {
    GstElement* element = add("capsfilter");
    try_set(element, "caps", caps);
    return element;
  }

  void add_parser(bool hardware) {
    if (type_ == "video/x-h264" || type_ == "video/x-h265") {
      GstElement* parser = add(type_.substr(std::strlen("video/x-")) + "parse");
      // Each key frame carries the parameter sets, so that a clip can begin at any.
      try_set(parser, "config-interval", "-1");
      prefer_stream_range(parser);
      filter(type_ + ",alignment=au");
    } else if (type_ == "image/jpeg" && hardware) {
      add("jpegparse");
    }
  }

  void add_decoding() {
    if (!request_.decode) {
      add_parser(false);
      chain_.tap = add("identity");
      return;
    }
    const Ref<GstElementFactory> factory = choose_decoder(caps_, request_);
    const Family family = family_of(factory.get());
    chain_.decoder = GST_OBJECT_NAME(factory.get());
    chain_.hardware = family != Family::software;
    add_parser(chain_.hardware);
    chain_.tap = add(chain_.decoder);
    tune(chain_.tap);
    if (family == Family::cuda) withhold_display(chain_.tap);
    if (family == Family::jetson) return finish_jetson(is_8_bit_420(caps_) && type_ != "image/jpeg");
    if (family == Family::cuda) return finish_cuda(is_8_bit_420(caps_), false);
    finish_host();
  }

  void tune(GstElement* decoder) const {
    try_set(decoder, "enable-max-performance", "true");
    try_set(decoder, "num-extra-surfaces", std::to_string(sources::kFramesLent));
    if (type_ == "image/jpeg") try_set(decoder, "mjpeg", "true");
    if (!request_.live) return;
    try_set(decoder, "max-display-delay", "0");
    try_set(decoder, "output-corrupt", "false");  // No grey pictures before the first key frame.
  }

  void finish_jetson(bool readable) {
    chain_.jetson = true;
    chain_.in_place = request_.route == Route::in_place;
    chain_.downloaded = !chain_.in_place;
    if (!chain_.in_place || !readable) {
      GstElement* converter = add(has_element("nvvidconv") ? "nvvidconv" : "nvvideoconvert");
      try_set(converter, "output-buffers", std::to_string(sources::kFramesLent + 2));
    }
    filter(!chain_.in_place ? kJetsonHostCaps
           : readable       ? kNvmmCaps
                            : "video/x-raw(memory:NVMM),format=NV12");
  }

  /// A decoder downloads for itself when it is offered only host memory.
  void finish_cuda(bool readable, bool decoded) {
    chain_.in_place = request_.route == Route::in_place && readable && cuda_context(request_.gpu) != nullptr;
    chain_.downloaded = !chain_.in_place;
    if (chain_.in_place) {
      filter(kCudaCaps);
      return;
    }
    if (decoded) add("cudadownload");
    filter("video/x-raw");
    finish_host();
  }

  bool is_yuv() const {
    if (type_ != "video/x-raw") return starts_with(type_, "video/");
    GstVideoInfo info;
    return gst_video_info_from_caps(&info, caps_) != FALSE && GST_VIDEO_INFO_IS_YUV(&info);
  }

  /// The converter passes on, untouched, every format that the kernels read. Other YUV stays YUV, since its
  /// way to RGB is slower and less exact than theirs.
  void finish_host() {
    try_set(add("videoconvert"), "dither", "none");
    filter(is_yuv() ? kHostYuvCaps : kHostCaps);
  }

  const GstCaps* caps_;
  const std::string type_;
  ChainRequest request_;
  Chain chain_;
};

}  // namespace

Chain make_chain(const GstCaps* caps, const ChainRequest& request) { return Builder(caps, request).build(); }

}  // namespace saccade::gst
