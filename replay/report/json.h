// Messages as JSON: the schema's field names, integers as numbers, bytes and checksums as hex,
// enums in lower case without their prefix, and NVIDIA's numbers by name where they have one.
#pragma once

#include <google/protobuf/message.h>

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gemmrepro {

// Lists of strings under keys that the message does not have.
using ExtraLists = std::map<std::string, std::vector<std::string>>;

std::string ToJson(const google::protobuf::Message& message, const ExtraLists& lists = {});
// The reverse, which fills the lists whose keys are given. Throws Error, naming the field, for any
// other JSON.
ExtraLists FromJson(std::string_view text, google::protobuf::Message& message,
                    ExtraLists lists = {});
// Each value that is not empty or false, under a name such as "a.ld" or "buffers[bias].offset".
std::vector<std::pair<std::string, std::string>> Flatten(const google::protobuf::Message& message);
// "library_bug" for CAUSE_LIBRARY_BUG.
std::string EnumWord(const google::protobuf::EnumDescriptor* type, int number);

}  // namespace gemmrepro
