#include "bindings/gstreamer/properties.h"

#include <fmt/core.h>

#include "runtime/load/option_table.h"
#include "saccade/options.h"

namespace saccade::element {
namespace {

/// A number that is left to the model's card, its file and the machine.
constexpr int kNotGiven = -1;

/// Numbers have no range here. GLib would drop one that is outside it with only a warning, and the element
/// would run without it. `set_option` refuses it instead, when the element starts.
GParamSpec* property_for(const load::Option& option) {
  constexpr auto kFlags = static_cast<GParamFlags>(G_PARAM_READWRITE | GST_PARAM_MUTABLE_READY);
  const char* name = option.name;
  const bool is_file = std::holds_alternative<load::rule::File>(option.rule);
  const std::string help = is_file ? option.help : fmt::format("{}: {}", option.help, option.allowed());
  const std::string of_number = fmt::format("{}. With {}, the usual value", help, kNotGiven);
  if (std::holds_alternative<load::rule::Integer>(option.rule))
    return g_param_spec_int(name, name, of_number.c_str(), G_MININT, G_MAXINT, kNotGiven, kFlags);
  if (std::holds_alternative<load::rule::Number>(option.rule))
    return g_param_spec_double(name, name, of_number.c_str(), -G_MAXDOUBLE, G_MAXDOUBLE, kNotGiven, kFlags);
  return g_param_spec_string(name, name, help.c_str(), nullptr, kFlags);
}

}  // namespace

void install_model_properties(GObjectClass* type, guint first_id) {
  guint id = first_id;
  for (const load::Option& option : load::option_table())
    if (g_strcmp0(option.name, "batch") != 0)  // Each buffer is passed on before the next comes.
      g_object_class_install_property(type, id++, property_for(option));
}

void ModelProperties::set(const GParamSpec* property, const GValue* value) {
  texts_.erase(property->name);
  numbers_.erase(property->name);
  if (G_VALUE_HOLDS_STRING(value)) {
    if (const gchar* text = g_value_get_string(value)) texts_[property->name] = text;
    return;
  }
  const double number = G_VALUE_HOLDS_INT(value) ? g_value_get_int(value) : g_value_get_double(value);
  if (number != kNotGiven) numbers_[property->name] = number;
}

void ModelProperties::get(GParamSpec* property, GValue* value) const {
  g_param_value_set_default(property, value);
  if (const auto text = texts_.find(property->name); text != texts_.end())
    g_value_set_string(value, text->second.c_str());
  const auto number = numbers_.find(property->name);
  if (number == numbers_.end()) return;
  if (G_VALUE_HOLDS_INT(value))
    g_value_set_int(value, static_cast<int>(number->second));
  else
    g_value_set_double(value, number->second);
}

ModelOptions ModelProperties::options() const {
  ModelOptions options;
  for (const auto& [name, text] : texts_) set_option(options, name, text);
  for (const auto& [name, number] : numbers_) set_option(options, name, fmt::format("{}", number));
  if (options.model.empty()) throw InputError("it needs a model, as in model=yolov8n.onnx");
  options.batch = 1;
  return options;
}

}  // namespace saccade::element
