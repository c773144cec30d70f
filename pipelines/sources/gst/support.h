// Owners and helpers for GStreamer's C objects.
#pragma once

#include <gst/gst.h>

#include <memory>
#include <optional>
#include <string>

namespace saccade::gst {

constexpr const char* kCudaFeature = "memory:CUDAMemory";
constexpr const char* kNvmmFeature = "memory:NVMM";

struct Unref {
  void operator()(GstCaps* caps) const { gst_caps_unref(caps); }
  void operator()(GstBuffer* buffer) const { gst_buffer_unref(buffer); }
  void operator()(GstSample* sample) const { gst_sample_unref(sample); }
  void operator()(GstEvent* event) const { gst_event_unref(event); }
  void operator()(GstMessage* message) const { gst_message_unref(message); }
  void operator()(GstContext* context) const { gst_context_unref(context); }
  void operator()(GError* error) const { g_error_free(error); }
  void operator()(gchar* text) const { g_free(text); }
  void operator()(GstElement* element) const { gst_object_unref(element); }
  void operator()(GstElementFactory* factory) const { gst_object_unref(factory); }
  void operator()(GstBufferPool* pool) const { gst_object_unref(pool); }
  void operator()(GstPad* pad) const { gst_object_unref(pad); }
  void operator()(GstBus* bus) const { gst_object_unref(bus); }
  void operator()(GstClock* clock) const { gst_object_unref(clock); }
};

template <class T>
using Ref = std::unique_ptr<T, Unref>;

/// May be called any number of times. Throws Error.
void initialise();

bool has_element(const char* factory);
/// Throws Error when its plugin is not installed.
Ref<GstElement> make_element(const std::string& factory);
/// Takes over a new, floating reference.
Ref<GstElement> own(GstElement* element);
/// Throws InputError, with the parser's words.
Ref<GstElement> parse(const std::string& description);

/// Does nothing where the element lacks the property or does not allow the value: both differ by release.
void try_set(GstElement* element, const char* property, const std::string& value);

/// The media type, such as "video/x-h264"; empty where there is none.
std::string type_of(const GstCaps* caps);
bool has_feature(const GstCaps* caps, const char* feature);

/// The clockwise turn that a tag event asks for; empty for any other event.
std::optional<int> rotation_of(GstEvent* event);

/// An error message in one line, with the useful part of its debugging text.
std::string describe_error(GstMessage* message);

/// A pixel's width over its height. One that no camera has is taken for square.
float pixel_aspect_of(const GstCaps* caps);

}  // namespace saccade::gst
