// It holds no buffer back, so a flush, a seek or new caps leave it nothing to undo.
#include "bindings/gstreamer/element.h"

#include <fmt/core.h>
#include <gst/video/video.h>

#include <atomic>

#include "bindings/gstreamer/detection.h"
#include "bindings/gstreamer/properties.h"

namespace saccade::element {
namespace {

enum PropertyId : guint { kPostMessages = 1, kFirstModelOption };

constexpr const char* kCudaContextType = "gst.cuda.context";

class Filter {
 public:
  explicit Filter(GstElement* element) : element_(element) {}

  GstPad* sink = nullptr;
  GstPad* source = nullptr;
  std::atomic<bool> post_messages{true};

  void set_option(const GParamSpec* property, const GValue* value) {
    const std::lock_guard<std::mutex> lock(mutex_);
    properties_.set(property, value);
    changed_ = true;
  }

  void get_option(GParamSpec* property, GValue* value) {
    const std::lock_guard<std::mutex> lock(mutex_);
    properties_.get(property, value);
  }

  /// Loads the model, unless it is loaded with these options. Posts an error and returns false if it cannot.
  bool load() try {
    std::unique_lock<std::mutex> lock(mutex_);
    if (!changed_ && detector_) return true;
    const ModelOptions options = properties_.options();
    changed_ = false;
    lock.unlock();
    detector_.reset();
    detector_ = std::make_unique<BufferDetector>(options);
    share_context();
    return true;
  } catch (const InputError& error) {
    GST_ELEMENT_ERROR(element_, RESOURCE, SETTINGS, ("%s", error.what()), (nullptr));
    return false;
  } catch (const std::exception& error) {
    GST_ELEMENT_ERROR(element_, LIBRARY, INIT, ("%s", error.what()), (nullptr));
    return false;
  }

  bool has_model() {
    const std::lock_guard<std::mutex> lock(mutex_);
    return properties_.has_model();
  }

  void unload() {
    context_ = nullptr;
    detector_.reset();
  }

  void reset_stream() {
    release_buffers();
    caps_.reset();
    gst_segment_init(&segment_, GST_FORMAT_TIME);
    rotation_ = 0;
    frames_ = 0;
  }

  GstFlowReturn on_buffer(GstBuffer* taken) try {
    gst::Ref<GstBuffer> buffer(taken);
    if (!caps_) return GST_FLOW_NOT_NEGOTIATED;
    if (gst_buffer_get_size(taken) == 0) return gst_pad_push(source, buffer.release());  // It marks a gap.
    FrameResult result = detector_->detect(taken, caps_.get(), rotation_);
    result.index = frames_++;
    if (post_messages) post(result, GST_BUFFER_PTS(taken));
    return gst_pad_push(source, attach_regions(buffer.release(), result, rotation_));
  } catch (const std::exception& error) {
    GST_ELEMENT_ERROR(element_, STREAM, FAILED, ("%s", error.what()), (nullptr));
    return GST_FLOW_ERROR;
  }

  void on_event(GstEvent* event) {
    switch (GST_EVENT_TYPE(event)) {
      case GST_EVENT_CAPS: {
        GstCaps* caps = nullptr;
        gst_event_parse_caps(event, &caps);
        caps_.reset(gst_caps_ref(caps));
        return release_buffers();
      }
      case GST_EVENT_FLUSH_STOP:
      case GST_EVENT_EOS: return release_buffers();
      case GST_EVENT_STREAM_START: rotation_ = 0; return;
      case GST_EVENT_SEGMENT: return gst_event_copy_segment(event, &segment_);
      case GST_EVENT_TAG: rotation_ = gst::rotation_of(event).value_or(rotation_); return;
      default: return;
    }
  }

  gboolean on_query(GstPad* pad, GstQuery* query) {
    if (answer_context(query)) return TRUE;
    const bool allocation = GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION;
    if (pad == sink && (allocation || GST_QUERY_TYPE(query) == GST_QUERY_DRAIN)) release_buffers();
    const gboolean answered = gst_pad_query_default(pad, GST_OBJECT(element_), query);
    // A decoder must crop its frames itself, even if what follows could.
    guint index = 0;
    if (allocation && gst_query_find_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, &index) != FALSE)
      gst_query_remove_nth_allocation_meta(query, index);
    return answered;
  }

 private:
  void release_buffers() {
    if (detector_) detector_->release_buffers();
  }

  /// A CUDA decoder asks its neighbours for a context, or inside a decodebin, the pipeline. Elements start
  /// from the sink up, so it has not asked yet.
  void share_context() {
    GstContext* context = context_ = gst::cuda_context(detector_->gpu());
    if (context == nullptr) return;
    gst_element_post_message(element_,
                             gst_message_new_have_context(GST_OBJECT(element_), gst_context_ref(context)));
  }

  bool answer_context(GstQuery* query) const {
    GstContext* context = context_;
    const gchar* type = nullptr;
    if (GST_QUERY_TYPE(query) != GST_QUERY_CONTEXT || context == nullptr ||
        gst_query_parse_context_type(query, &type) == FALSE || g_strcmp0(type, kCudaContextType) != 0)
      return false;
    gst_query_set_context(query, context);
    return true;
  }

  void post(FrameResult& result, GstClockTime timestamp) const {
    const bool timed = segment_.format == GST_FORMAT_TIME;
    const guint64 stream_time =
        timed ? gst_segment_to_stream_time(&segment_, GST_FORMAT_TIME, timestamp) : GST_CLOCK_TIME_NONE;
    const guint64 running_time =
        timed ? gst_segment_to_running_time(&segment_, GST_FORMAT_TIME, timestamp) : GST_CLOCK_TIME_NONE;
    result.pts_ms = GST_CLOCK_TIME_IS_VALID(stream_time) ? static_cast<double>(stream_time) / GST_MSECOND : 0;
    const std::string json = json_line(gst::Ref<gchar>(gst_element_get_name(element_)).get(), result);
    GstStructure* fields =
        gst_structure_new("saccade", "timestamp", G_TYPE_UINT64, timestamp, "running-time", G_TYPE_UINT64,
                          running_time, "json", G_TYPE_STRING, json.c_str(), nullptr);
    gst_element_post_message(element_, gst_message_new_element(GST_OBJECT(element_), fields));
  }

  GstElement* const element_;
  std::atomic<GstContext*> context_{nullptr};  ///< Never released.

  std::mutex mutex_;
  ModelProperties properties_;
  bool changed_ = false;

  // The streaming thread's, or while nothing streams, that of the change of state.
  std::unique_ptr<BufferDetector> detector_;
  gst::Ref<GstCaps> caps_;
  GstSegment segment_{};
  int rotation_ = 0;
  std::int64_t frames_ = 0;
};

struct Instance {
  GstElement element;
  Filter* filter;
};

GstElementClass* parent_class = nullptr;

Filter& filter_of(gpointer instance) { return *static_cast<Instance*>(instance)->filter; }

GstStateChangeReturn change_state(GstElement* element, GstStateChange change) {
  Filter& filter = filter_of(element);
  // The model's GPU must be known before a decoder opens. An application may also name the model later.
  const bool early = change == GST_STATE_CHANGE_NULL_TO_READY && filter.has_model();
  if ((early || change == GST_STATE_CHANGE_READY_TO_PAUSED) && !filter.load())
    return GST_STATE_CHANGE_FAILURE;
  const GstStateChangeReturn outcome = parent_class->change_state(element, change);
  if (change == GST_STATE_CHANGE_PAUSED_TO_READY) filter.reset_stream();
  if (change == GST_STATE_CHANGE_READY_TO_NULL) filter.unload();
  return outcome;
}

GstPad* add_pad(GstElement* element, const char* name) {
  GstPad* pad = gst_pad_new_from_template(
      gst_element_class_get_pad_template(GST_ELEMENT_GET_CLASS(element), name), name);
  GST_PAD_SET_PROXY_CAPS(pad);
  GST_PAD_SET_PROXY_ALLOCATION(pad);
  gst_pad_set_query_function(pad, [](GstPad* asked, GstObject* parent, GstQuery* query) {
    return filter_of(parent).on_query(asked, query);
  });
  gst_element_add_pad(element, pad);
  return pad;
}

void initialise_instance(GTypeInstance* instance, gpointer) {
  GstElement* element = GST_ELEMENT(instance);
  Filter* filter = reinterpret_cast<Instance*>(instance)->filter = new Filter(element);
  filter->sink = add_pad(element, "sink");
  filter->source = add_pad(element, "src");
  gst_pad_set_chain_function(filter->sink, [](GstPad*, GstObject* parent, GstBuffer* buffer) {
    return filter_of(parent).on_buffer(buffer);
  });
  gst_pad_set_event_function(filter->sink, [](GstPad* pad, GstObject* parent, GstEvent* event) {
    filter_of(parent).on_event(event);
    return gst_pad_event_default(pad, parent, event);
  });
}

void define_properties(GObjectClass* type) {
  type->set_property = [](GObject* object, guint id, const GValue* value, GParamSpec* property) {
    if (id == kPostMessages)
      filter_of(object).post_messages = g_value_get_boolean(value) != FALSE;
    else
      filter_of(object).set_option(property, value);
  };
  type->get_property = [](GObject* object, guint id, GValue* value, GParamSpec* property) {
    if (id == kPostMessages)
      g_value_set_boolean(value, filter_of(object).post_messages ? TRUE : FALSE);
    else
      filter_of(object).get_option(property, value);
  };
  g_object_class_install_property(
      type, kPostMessages,
      g_param_spec_boolean("post-messages", "post-messages", "Post each frame's results on the bus", TRUE,
                           static_cast<GParamFlags>(G_PARAM_READWRITE | GST_PARAM_MUTABLE_PLAYING)));
  install_model_properties(type, kFirstModelOption);
}

void initialise_class(gpointer type, gpointer) {
  parent_class = GST_ELEMENT_CLASS(g_type_class_peek_parent(type));
  define_properties(G_OBJECT_CLASS(type));
  G_OBJECT_CLASS(type)->finalize = [](GObject* object) {
    delete &filter_of(object);
    G_OBJECT_CLASS(parent_class)->finalize(object);
  };
  GstElementClass* element = GST_ELEMENT_CLASS(type);
  element->change_state = change_state;
  gst_element_class_set_static_metadata(element, "Object detector", "Filter/Analyzer/Video",
                                        "Detects objects, and marks them as regions of interest", "saccade");
  const gst::Ref<GstCaps> caps(gst_caps_from_string(
      fmt::format("{}; {}; {}", gst::kCudaCaps, gst::kNvmmCaps, gst::kHostCaps).c_str()));
  gst_element_class_add_pad_template(element,
                                     gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps.get()));
  gst_element_class_add_pad_template(element,
                                     gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps.get()));
}

}  // namespace

GType detect_type() {
  static const GType type =
      g_type_register_static_simple(GST_TYPE_ELEMENT, "GstSaccadeDetect", sizeof(GstElementClass),
                                    initialise_class, sizeof(Instance), initialise_instance, GTypeFlags{});
  return type;
}

}  // namespace saccade::element
