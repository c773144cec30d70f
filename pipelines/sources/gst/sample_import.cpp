#include "pipelines/sources/gst/sample_import.h"

#include <gst/video/video.h>

#include <map>
#include <mutex>
#include <utility>

#include "base/log.h"
#include "base/shared_library.h"
#include "hal/frames/import.h"
#include "saccade/error.h"

namespace saccade::gst {
namespace {

/// libgstcuda, which JetPack 4 to 6 lack.
struct GstCuda {
  /// The start of GstCudaMemory.
  struct CudaMemory {
    GstMemory memory;
    void* context;
  };
  static constexpr auto kMapOnDevice = static_cast<GstMapFlags>(GST_MAP_READ | GST_MAP_FLAG_LAST << 1);

  static const GstCuda& get() {
    static const GstCuda loaded;
    return loaded;
  }

  hal::Library library{"libgstcuda-1.0.so.0"};
  gboolean (*load_driver)() = library.need<gboolean()>("gst_cuda_load_library");
  void* (*wrap)(void*, int) = library.need<void*(void*, int)>("gst_cuda_context_new_wrapped");
  GstContext* (*publish)(void*) = library.need<GstContext*(void*)>("gst_context_new_cuda_context");
  void* (*handle_of)(void*) = library.need<void*(void*)>("gst_cuda_context_get_handle");
  gboolean (*is_cuda)(GstMemory*) = library.need<gboolean(GstMemory*)>("gst_is_cuda_memory");
  /// From 1.24 a decoder may still be writing when it hands a frame on. Before that, it had waited.
  void (*wait_for_writer)(GstMemory*) = library.find<void(GstMemory*)>("gst_cuda_memory_sync");
};

/// Keeps a buffer mapped.
struct MappedBuffer {
  MappedBuffer() = default;
  MappedBuffer(const MappedBuffer&) = delete;
  MappedBuffer& operator=(const MappedBuffer&) = delete;
  ~MappedBuffer() {
    if (planes_mapped) gst_video_frame_unmap(&planes);
    if (bytes_mapped) gst_buffer_unmap(buffer.get(), &bytes);
  }

  std::shared_ptr<const void> pipeline;  ///< First, so that it goes last.
  std::shared_ptr<GstBuffer> buffer;
  std::shared_ptr<const void> registration;
  GstVideoFrame planes{};
  GstMapInfo bytes{};
  bool planes_mapped = false;
  bool bytes_mapped = false;
};

PixelFormat format_of(const GstVideoInfo& info) {
  switch (GST_VIDEO_INFO_FORMAT(&info)) {
    case GST_VIDEO_FORMAT_NV12: return PixelFormat::nv12;
    case GST_VIDEO_FORMAT_I420:
    case GST_VIDEO_FORMAT_YV12: return PixelFormat::i420;
    case GST_VIDEO_FORMAT_YUY2: return PixelFormat::yuyv;
    case GST_VIDEO_FORMAT_UYVY: return PixelFormat::uyvy;
    case GST_VIDEO_FORMAT_RGB: return PixelFormat::rgb;
    case GST_VIDEO_FORMAT_BGR: return PixelFormat::bgr;
    case GST_VIDEO_FORMAT_RGBA:
    case GST_VIDEO_FORMAT_RGBx: return PixelFormat::rgba;
    case GST_VIDEO_FORMAT_BGRA:
    case GST_VIDEO_FORMAT_BGRx: return PixelFormat::bgra;
    case GST_VIDEO_FORMAT_GRAY8: return PixelFormat::grey;
    default: throw Error(std::string("frames in ") + GST_VIDEO_INFO_NAME(&info) + " cannot be read");
  }
}

Frame describe(const GstVideoInfo& info) {
  Frame frame;
  frame.width = info.width;
  frame.height = info.height;
  frame.format = format_of(info);
  frame.full_range = info.colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255;
  const GstVideoColorMatrix matrix = info.colorimetry.matrix;
  // BT.2020 and SMPTE 240M are nearer to BT.709, which is also the custom for unmarked HD.
  const bool unmarked = matrix == GST_VIDEO_COLOR_MATRIX_UNKNOWN || matrix == GST_VIDEO_COLOR_MATRIX_RGB;
  const bool old = matrix == GST_VIDEO_COLOR_MATRIX_BT601 || matrix == GST_VIDEO_COLOR_MATRIX_FCC;
  frame.matrix = old || (unmarked && info.height <= 576) ? ColourMatrix::bt601 : ColourMatrix::bt709;
  return frame;
}

void map_planes(MappedBuffer& mapping, GstVideoInfo& info, GstMapFlags flags, Frame& frame) {
  mapping.planes_mapped = gst_video_frame_map(&mapping.planes, &info, mapping.buffer.get(), flags) != FALSE;
  if (!mapping.planes_mapped) throw Error("a frame could not be mapped");
  for (guint i = 0; i < GST_VIDEO_FRAME_N_PLANES(&mapping.planes); ++i)
    frame.planes[i] = {GST_VIDEO_FRAME_PLANE_DATA(&mapping.planes, i),
                       GST_VIDEO_FRAME_PLANE_STRIDE(&mapping.planes, i)};
  if (GST_VIDEO_INFO_FORMAT(&info) == GST_VIDEO_FORMAT_YV12) std::swap(frame.planes[1], frame.planes[2]);
}

void map_cuda(MappedBuffer& mapping, GstVideoInfo& info, int gpu, Frame& frame) {
  if (!is_in_cuda_context(mapping.buffer.get(), gpu))
    throw Error("the frame is not in CUDA memory of the detector's context");
  const GstCuda& cuda = GstCuda::get();
  GstMemory* memory = gst_buffer_peek_memory(mapping.buffer.get(), 0);
  map_planes(mapping, info, GstCuda::kMapOnDevice, frame);
  if (cuda.wait_for_writer != nullptr) cuda.wait_for_writer(memory);
  frame.memory = Memory::device;
}

}  // namespace

GstContext* cuda_context(int gpu) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<int, GstContext*>;  // Reachable to the end, for leak checkers.
  const std::lock_guard<std::mutex> lock(mutex);
  const auto [entry, fresh] = contexts.emplace(gpu, nullptr);
  if (!fresh || gpu < 0) return entry->second;
  try {
    const GstCuda& cuda = GstCuda::get();
    void* wrapped = cuda.load_driver() != FALSE ? cuda.wrap(hal::frames::primary_context(gpu), gpu) : nullptr;
    if (wrapped != nullptr) entry->second = cuda.publish(wrapped);
  } catch (const Error& error) {
    log::debug("decoders cannot share the CUDA context: {}", error.what());
  }
  return entry->second;
}

bool is_in_cuda_context(GstBuffer* buffer, int gpu) {
  if (gpu < 0 || gst_buffer_n_memory(buffer) == 0 || cuda_context(gpu) == nullptr) return false;
  const GstCuda& cuda = GstCuda::get();
  GstMemory* memory = gst_buffer_peek_memory(buffer, 0);
  return cuda.is_cuda(memory) != FALSE &&
         cuda.handle_of(reinterpret_cast<GstCuda::CudaMemory*>(memory)->context) ==
             hal::frames::primary_context(gpu);
}

void withhold_display(GstElement* decoder) try {
  const hal::Library library("libgstgl-1.0.so.0");
  gpointer none =
      g_object_ref_sink(g_object_new(library.need<GType()>("gst_gl_display_get_type")(), nullptr));
  const Ref<GstContext> context(gst_context_new("gst.gl.GLDisplay", TRUE));
  library.need<void(GstContext*, gpointer)>("gst_context_set_gl_display")(context.get(), none);
  g_object_unref(none);
  gst_element_set_context(decoder, context.get());
} catch (const Error&) {  // Without that library the decoder wants no display.
}

int pool_size_of(const GstBuffer* buffer) {
  if (buffer->pool == nullptr) return 0;
  GstStructure* config = gst_buffer_pool_get_config(buffer->pool);
  guint most = 0;
  gst_buffer_pool_config_get_params(config, nullptr, nullptr, nullptr, &most);
  gst_structure_free(config);
  return static_cast<int>(most);
}

Frame SampleImporter::to_frame(const Sample& sample, const std::shared_ptr<const void>& pipeline) {
  const GstCaps* caps = sample.caps.get();
  GstVideoInfo info;
  if (gst_video_info_from_caps(&info, caps) == FALSE) throw Error("a frame has no format");
  const auto mapping = std::make_shared<MappedBuffer>();
  mapping->buffer = sample.buffer;
  Frame frame = describe(info);
  frame.owner = mapping;
  if (has_feature(caps, kCudaFeature)) {
    map_cuda(*mapping, info, gpu_, frame);
  } else if (!has_feature(caps, kNvmmFeature)) {
    map_planes(*mapping, info, GST_MAP_READ, frame);
  } else {
    mapping->pipeline = pipeline;
    GstBuffer* buffer = sample.buffer.get();
    mapping->bytes_mapped = gst_buffer_map(buffer, &mapping->bytes, GST_MAP_READ) != FALSE;
    if (!mapping->bytes_mapped) throw Error("an NVMM buffer could not be mapped");
    // OpenMAX hands over a descriptor with each frame. Every other element's stay with its pool.
    const bool openmax = gst_memory_is_type(mapping->bytes.memory, "openmax") != FALSE;
    const hal::frames::NvmmBuffer payload{mapping->bytes.data, mapping->bytes.size, openmax};
    if (openmax || buffer->pool == nullptr) return hal::frames::import_nvmm(payload, std::move(frame), gpu_);
    frame = registered(buffer, payload, describe(info));
    mapping->registration = std::exchange(frame.owner, mapping);
  }
  return frame;
}

Frame SampleImporter::registered(GstBuffer* buffer, const hal::frames::NvmmBuffer& payload,
                                 const Frame& format) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (buffer->pool != pool_.get()) {
    registrations_.clear();
    pool_.reset(GST_BUFFER_POOL(gst_object_ref(buffer->pool)));
  }
  Registration& known = registrations_[gst_buffer_peek_memory(buffer, 0)];
  const std::uint64_t surface = hal::frames::surface_id(payload);
  if (!known.frame.owner || known.surface != surface) {
    known = {};
    known = {surface, hal::frames::import_nvmm(payload, format, gpu_)};
  }
  return known.frame;
}

void SampleImporter::unregister_buffers() {
  const std::lock_guard<std::mutex> lock(mutex_);
  registrations_.clear();
  pool_.reset();
}

}  // namespace saccade::gst
