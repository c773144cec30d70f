// Jetson's NVMM buffers, through EGL. NVIDIA's libraries are loaded on first use.
#include <fmt/core.h>

#include <cstddef>
#include <cstdint>

#include "hal/frames/driver.h"
#include "hal/frames/import.h"
#include "hal/frames/layout.h"
#include "saccade/error.h"

namespace saccade::hal::frames {
namespace {

/// The start of NvBufSurfaceParams. What follows differs between releases, so only the first of a list can be
/// found.
struct SurfaceParameters {
  std::uint32_t width, height, pitch;
  int colour_format, layout;
  std::uint64_t dmabuf;
  std::uint32_t bytes;
  std::uint8_t* data;
  std::uint32_t plane_count, widths[4], heights[4], pitches[4], offsets[4];
  std::uint8_t unused[196];
  void* egl_image;
};

/// The start of NvBufSurface.
struct Surface {
  enum Kind : int { pinned = 1, device, unified, array };

  std::uint32_t gpu, capacity, filled;
  bool contiguous;
  Kind kind;
  SurfaceParameters* list;
};

/// NvBufferParams of L4T 32, with room for a longer one.
struct BufferParameters {
  std::uint32_t dmabuf;
  void* buffer;
  int payload, payload_bytes;
  std::uint32_t bytes;
  int colour_format;
  std::uint32_t plane_count, widths[4], heights[4], pitches[4];
  std::uint8_t unused[512];
};

static_assert(sizeof(void*) != 8 ||
              (offsetof(Surface, list) == 24 && offsetof(SurfaceParameters, pitches) == 84 &&
               offsetof(SurfaceParameters, egl_image) == 312 && offsetof(BufferParameters, pitches) == 68));

/// An NvBufSurface has 64 or 72 bytes and an NvBuffer about a thousand. Some releases ship both libraries, so
/// which of them loads says nothing.
constexpr std::size_t kMaxSurfaceBytes = 128;

template <class... Arguments>
void call_in(const Library& library, const char* name, Arguments... arguments) {
  if (library.need<int(Arguments...)>(name)(arguments...) != 0) throw Error(fmt::format("{} failed", name));
}

const Library& nvbuf_utils() {
  static const Library library("libnvbuf_utils.so.1.0.0");
  return library;
}

/// A buffer's colour format gives the matrix and the range, which the caps often lack.
struct ColourFormat {
  PixelFormat format;
  int code;
  ColourMatrix matrix;
  bool full_range;
};

constexpr ColourMatrix k601 = ColourMatrix::bt601,
                       k709 = ColourMatrix::bt709;  // BT.2020 is nearer the second.
constexpr PixelFormat kI420 = PixelFormat::i420, kNv12 = PixelFormat::nv12, kUyvy = PixelFormat::uyvy,
                      kYuyv = PixelFormat::yuyv;

/// NvBufSurfaceColorFormat.
constexpr ColourFormat kSurfaceFormats[] = {
    {kI420, 2, k601, false},  {kI420, 4, k601, true},   {kI420, 31, k709, false}, {kI420, 32, k709, true},
    {kI420, 35, k709, false}, {kNv12, 6, k601, false},  {kNv12, 7, k601, true},   {kNv12, 33, k709, false},
    {kNv12, 34, k709, true},  {kNv12, 36, k709, false}, {kUyvy, 10, k601, false}, {kUyvy, 11, k601, true},
    {kYuyv, 14, k601, false}, {kYuyv, 15, k601, true}};

/// NvBufferColorFormat, before it had YUV422. The codes of BT.709 and BT.2020 are here twice, since they
/// moved up by four when 10- and 12-bit formats were put in ahead of them.
constexpr ColourFormat kBufferFormats[] = {
    {kI420, 0, k601, false},  {kI420, 2, k601, true},   {kI420, 23, k709, false}, {kI420, 24, k709, true},
    {kI420, 27, k709, false}, {kI420, 28, k709, true},  {kI420, 31, k709, false}, {kNv12, 4, k601, false},
    {kNv12, 5, k601, true},   {kNv12, 25, k709, false}, {kNv12, 26, k709, true},  {kNv12, 28, k709, false},
    {kNv12, 29, k709, false}, {kNv12, 30, k709, true},  {kNv12, 32, k709, false}, {kUyvy, 8, k601, false},
    {kUyvy, 9, k601, true},   {kYuyv, 12, k601, false}, {kYuyv, 13, k601, true}};

template <class Table>
void take_colour(const Table& table, int code, Frame& frame) {
  for (const ColourFormat& row : table) {
    if (row.code != code || row.format != frame.format) continue;
    frame.matrix = row.matrix;
    frame.full_range = row.full_range;
  }
}

/// Later releases of L4T 32 put YUV422 in at 2, and moved every code after it up by one. The library has no
/// version to ask for, but the buffer that it makes for 4 tells: that was NV12, and became a format of three
/// planes.
bool numbers_yuv422() {
  static const bool has_it = [] {
    constexpr int kSide = 64, kPitchLinear = 0, kCode = 4;
    int fd = -1;
    call_in(nvbuf_utils(), "NvBufferCreate", &fd, kSide, kSide, kPitchLinear, kCode);
    BufferParameters parameters{};
    const int status = nvbuf_utils().need<int(int, void*)>("NvBufferGetParams")(fd, &parameters);
    call_in(nvbuf_utils(), "NvBufferDestroy", fd);
    if (status != 0) throw Error("NvBufferGetParams failed");
    return parameters.plane_count == 3;
  }();
  return has_it;
}

void need_planes(const Frame& frame, unsigned found) {
  const std::size_t needed = plane_sizes(frame).size();
  if (found != needed) throw Error(fmt::format("the surface has {} planes, not {}", found, needed));
}

/// `lease` owns `frame`. EGL gives only the first plane's pitch, so the others come from `pitches`.
Frame import_egl(void* image, const std::uint32_t* pitches, Frame frame, Lease& lease, int gpu) {
  void* resource = nullptr;
  call("cuGraphicsEGLRegisterImage", &resource, image, 0U);
  lease.on_release([resource] { call("cuGraphicsUnregisterResource", resource); });
  EglFrame mapped{};
  call("cuGraphicsResourceGetMappedEglFrame", &mapped, resource, 0U, 0U);
  need_planes(frame, mapped.plane_count);
  if (mapped.type == EglFrame::arrays) return import_arrays(mapped.planes, std::move(frame), gpu);
  frame.memory = Memory::device;
  for (unsigned i = 0; i < mapped.plane_count; ++i)
    frame.planes[i] = {mapped.planes[i], static_cast<int>(i == 0 ? mapped.pitch : pitches[i])};
  return frame;
}

Frame import_surface(Surface* surface, Frame frame, Lease& lease, int gpu) {
  if (surface->list == nullptr) throw Error("the NvBufSurface is empty");
  const SurfaceParameters& first = *surface->list;
  if (first.width < static_cast<unsigned>(frame.width) || first.height < static_cast<unsigned>(frame.height))
    throw Error(fmt::format("the NvBufSurface is only {}x{}", first.width, first.height));
  need_planes(frame, first.plane_count);
  take_colour(kSurfaceFormats, first.colour_format, frame);
  if (surface->kind == Surface::array) {
    static const Library library("libnvbufsurface.so.1.0.0");
    call_in(library, "NvBufSurfaceMapEglImage", surface, 0);
    lease.on_release([surface] { call_in(library, "NvBufSurfaceUnMapEglImage", surface, 0); });
    return import_egl(first.egl_image, first.pitches, std::move(frame), lease, gpu);
  }
  if (surface->kind < Surface::pinned || surface->kind > Surface::unified)
    throw Error(
        fmt::format("an NvBufSurface of memory type {} cannot be read", static_cast<int>(surface->kind)));
  if (surface->gpu != static_cast<unsigned>(gpu)) throw Error("the NvBufSurface is on another GPU");
  frame.memory = Memory::device;
  for (unsigned i = 0; i < first.plane_count; ++i)
    frame.planes[i] = {first.data + first.offsets[i], static_cast<int>(first.pitches[i])};
  return frame;
}

Frame import_buffer(const NvmmBuffer& buffer, Frame frame, Lease& lease, int gpu) {
  const Library& library = nvbuf_utils();
  void* const display = nullptr;  // The library's own.
  int fd = -1;
  call_in(library, "ExtractFdFromNvBuffer", buffer.descriptor, &fd);
  if (buffer.release_fd && library.find<int(int)>("NvReleaseFd") != nullptr)
    lease.on_release([fd] { call_in(nvbuf_utils(), "NvReleaseFd", fd); });
  BufferParameters parameters{};
  call_in(library, "NvBufferGetParams", fd, &parameters);
  need_planes(frame, parameters.plane_count);
  const int code = parameters.colour_format;
  take_colour(kBufferFormats, code > 2 && numbers_yuv422() ? code - 1 : code, frame);
  void* image = library.need<void*(void*, int)>("NvEGLImageFromFd")(display, fd);
  if (image == nullptr) throw Error("NvEGLImageFromFd failed");
  lease.on_release([display, image] { call_in(nvbuf_utils(), "NvDestroyEGLImage", display, image); });
  return import_egl(image, parameters.pitches, std::move(frame), lease, gpu);
}

}  // namespace

Frame import_arrays(void* const* arrays, Frame frame, int gpu) {
  if (frame.format != PixelFormat::nv12 && frame.format != PixelFormat::i420)
    throw Error("only NV12 and I420 can be read as textures");
  const ContextScope scope(gpu);
  const auto lease = std::make_shared<Lease>(gpu, std::move(frame.owner));
  frame.owner = lease;
  frame.memory = Memory::texture;
  for (std::size_t i = 0, planes = plane_sizes(frame).size(); i < planes; ++i) {
    ResourceDescription resource;
    resource.array = arrays[i];
    const TextureDescription sampling;
    std::uint64_t texture = 0;
    call("cuTexObjectCreate", &texture, &resource, &sampling, static_cast<void*>(nullptr));
    lease->on_release([texture] { call("cuTexObjectDestroy", texture); });
    frame.planes[i] = {nullptr, 0, texture};
  }
  return frame;
}

std::uint64_t surface_id(const NvmmBuffer& buffer) {
  if (buffer.size < sizeof(Surface) || buffer.size > kMaxSurfaceBytes) return 0;
  const auto& surface = *static_cast<const Surface*>(buffer.descriptor);
  if (surface.list == nullptr) return 0;
  return surface.kind == Surface::array ? surface.list->dmabuf
                                        : reinterpret_cast<std::uintptr_t>(surface.list->data);
}

Frame import_nvmm(const NvmmBuffer& buffer, Frame frame, int gpu) {
  if (buffer.size < sizeof(Surface)) throw Error("the NVMM buffer holds no descriptor");
  const ContextScope scope(gpu);
  const auto lease = std::make_shared<Lease>(gpu, std::move(frame.owner));
  frame.owner = lease;
  if (buffer.size > kMaxSurfaceBytes) return import_buffer(buffer, std::move(frame), *lease, gpu);
  return import_surface(static_cast<Surface*>(buffer.descriptor), std::move(frame), *lease, gpu);
}

}  // namespace saccade::hal::frames
