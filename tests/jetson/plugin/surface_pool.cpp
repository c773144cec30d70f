#include "tests/jetson/plugin/surface_pool.h"

#include <algorithm>
#include <functional>

#include "tests/jetson/plugin/element.h"

namespace stand_in {
namespace {

struct SurfaceMemory {
  GstMemory memory;
  std::shared_ptr<Surface> surface;
};

SurfaceMemory* as_surface_memory(GstMemory* memory) { return reinterpret_cast<SurfaceMemory*>(memory); }

/// Its memory maps to a description of the surface, and never to pixels.
struct Allocator {
  explicit Allocator(GstAllocator* allocator) {
    allocator->mem_map = [](GstMemory* memory, gsize, GstMapFlags) -> gpointer {
      return as_surface_memory(memory)->surface->payload.data();
    };
    allocator->mem_unmap = [](GstMemory*) {};
  }

  static void init_class(gpointer type) {
    GST_ALLOCATOR_CLASS(type)->alloc = [](GstAllocator* self, gsize, GstAllocationParams*) {
      auto* made = new SurfaceMemory{{}, Subtype<Allocator, GstAllocator>::of(self).next_surface()};
      const gsize size = made->surface->payload.size();
      gst_memory_init(&made->memory, GST_MEMORY_FLAG_NO_SHARE, self, nullptr, size, 0, 0, size);
      return &made->memory;
    };
    GST_ALLOCATOR_CLASS(type)->free = [](GstAllocator*, GstMemory* memory) {
      delete as_surface_memory(memory);
    };
  }

  std::function<std::shared_ptr<Surface>()> next_surface;
};

}  // namespace

SurfacePool::SurfacePool(const Format& wanted, int count) : format(wanted), pool_(gst_buffer_pool_new()) {
  using Type = Subtype<Allocator, GstAllocator>;
  static const GType type = Type::define("StandInAllocator", GST_TYPE_ALLOCATOR);
  auto* allocator = GST_ALLOCATOR(gst_object_ref_sink(g_object_new(type, nullptr)));
  allocator->mem_type = format.memory_type;
  Type::of(allocator).next_surface = [this] {
    auto surface = std::make_shared<Surface>(format.width, format.height, format.colour, board().jetpack < 7);
    surface->openmax = g_str_equal(format.memory_type, "openmax");
    surfaces_.push_back(surface);
    return surface;
  };
  const auto payload_bytes = static_cast<guint>(Surface(2, 2, {}, false).payload.size());
  GstStructure* config = gst_buffer_pool_get_config(pool_);
  gst_buffer_pool_config_set_params(config, nullptr, payload_bytes, count, count);
  gst_buffer_pool_config_set_allocator(config, allocator, nullptr);
  gst_buffer_pool_set_config(pool_, config);
  gst_buffer_pool_set_active(pool_, TRUE);
  gst_object_unref(allocator);
  note("pool");
}

SurfacePool::~SurfacePool() {
  gst_buffer_pool_set_active(pool_, FALSE);
  gst_object_unref(pool_);
}

GstBuffer* SurfacePool::try_acquire() {
  GstBufferPoolAcquireParams parameters{};
  parameters.flags = GST_BUFFER_POOL_ACQUIRE_FLAG_DONTWAIT;
  GstBuffer* buffer = nullptr;
  if (gst_buffer_pool_acquire_buffer(pool_, &buffer, &parameters) != GST_FLOW_OK) return nullptr;
  ++surface_of(buffer).writes;
  return buffer;
}

Surface& SurfacePool::surface_of(GstBuffer* buffer) {
  return *as_surface_memory(gst_buffer_peek_memory(buffer, 0))->surface;
}

void SurfacePool::await_all() {
  gst_buffer_pool_set_active(pool_, FALSE);
  const auto is_gone = [](const std::weak_ptr<Surface>& surface) { return surface.expired(); };
  while (!std::all_of(surfaces_.begin(), surfaces_.end(), is_gone)) g_usleep(2000);
}

void SurfacePool::free_surfaces() {
  for (const std::weak_ptr<Surface>& entry : surfaces_)
    if (const std::shared_ptr<Surface> surface = entry.lock()) surface->free();
}

}  // namespace stand_in
