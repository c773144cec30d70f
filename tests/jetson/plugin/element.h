// What it takes to write a GObject as a C++ class.
#pragma once

#include <gst/gst.h>

#include <memory>

namespace stand_in {

struct CapsUnref {
  void operator()(GstCaps* caps) const { gst_caps_unref(caps); }
};
using Caps = std::unique_ptr<GstCaps, CapsUnref>;

constexpr const char* kNvmmCaps = "video/x-raw(memory:NVMM),format=NV12";

/// A subtype of `Parent`, each instance of which owns a `Behaviour`. That has `static void
/// init_class(gpointer)`, and a constructor from `Parent*`.
template <class Behaviour, class Parent>
struct Subtype {
  static GType define(const char* name, GType parent_type) {
    parent_class = g_type_class_ref(parent_type);
    GTypeQuery sizes;
    g_type_query(parent_type, &sizes);
    const auto init_class = [](gpointer type, gpointer) {
      G_OBJECT_CLASS(type)->finalize = [](GObject* object) {
        delete &of(object);
        G_OBJECT_CLASS(parent_class)->finalize(object);
      };
      Behaviour::init_class(type);
    };
    const auto init = [](GTypeInstance* object, gpointer) {
      auto* self = reinterpret_cast<Subtype*>(object);
      self->behaviour = new Behaviour(&self->parent);
    };
    return g_type_register_static_simple(parent_type, name, sizes.class_size, init_class, sizeof(Subtype),
                                         init, GTypeFlags());
  }

  static Behaviour& of(gpointer object) { return *static_cast<Subtype*>(object)->behaviour; }

  static inline gpointer parent_class = nullptr;

  Parent parent;
  Behaviour* behaviour;
};

/// `sink` is null for a source.
void describe_element(gpointer type, const char* kind, const char* sink, const char* source);

/// From the template of that name. It answers a query for its caps with the template's.
GstPad* add_pad(GstElement* element, const char* name);

/// While the fault "stop hangs" lasts.
void hang_if_told_to();

GType decoder_type();
GType converter_type();
GType argus_type();

}  // namespace stand_in
