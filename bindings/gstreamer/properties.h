// The model options as the properties of a GObject.
#pragma once

#include <gst/gst.h>

#include <map>
#include <string>

#include "saccade/detector.h"

namespace saccade::element {

/// Installs one for each model option, with ids that count from `first_id`.
void install_model_properties(GObjectClass* type, guint first_id);

/// Their values. A setter cannot refuse one, so they are checked only when the model is loaded.
class ModelProperties {
 public:
  void set(const GParamSpec* property, const GValue* value);
  void get(GParamSpec* property, GValue* value) const;

  bool has_model() const { return texts_.count("model") > 0; }
  /// Throws InputError.
  ModelOptions options() const;

 private:
  std::map<std::string, std::string> texts_;
  std::map<std::string, double> numbers_;
};

}  // namespace saccade::element
