#include "pipelines/stages/rules/selection.h"

namespace saccade::rules {

std::vector<EventType> read_event_types(const config::Setting& value) {
  constexpr std::size_t kMaxTypes = 32;
  std::vector<EventType> types;
  for (const config::Setting& item : value.items(kMaxTypes))
    if (const auto type = item.choice<EventType>(event_type_names())) types.push_back(*type);
  return types;
}

Selection read_selection(const config::Setting& value) {
  config::SettingMap keys(value);
  const auto list = [&](const char* name) {
    const config::Setting setting = keys[name];
    // It could mean all or none.
    if (setting && !setting.is(YamlNode::Kind::map) && setting.items(SIZE_MAX).empty())
      setting.fail("needs one entry or more; leave it out to admit all");
    return setting;
  };
  Selection selection{list("cameras").texts(), list("classes").texts(), list("names").texts(),
                      read_event_types(list("types")), value ? value.key() : ""};
  keys.finish();
  return selection;
}

}  // namespace saccade::rules
