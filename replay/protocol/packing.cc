#include "replay/protocol/packing.h"

namespace gemmrepro {

pb::PackedCase PackCase(const Case& subject) {
  pb::PackedCase packed;
  packed.set_buffers(BytesOfArray(subject.buffers));
  packed.set_sequence(BytesOfArray(subject.sequence));
  for (const Step& step : subject.steps) {
    pb::PackedStep& one = *packed.add_steps();
    one.set_call(BytesOfArray(&step.call, 1));
    one.set_groups(BytesOfArray(step.groups));
    one.set_operands(BytesOfArray(&step.operands, 1));
    for (const std::vector<Operand>& elements : step.elements)
      one.add_elements(BytesOfArray(elements));
    one.set_stream(step.stream);
  }
  return packed;
}

Case UnpackCase(const pb::PackedCase& packed) {
  Case subject{.buffers = ArrayFrom<Buffer>(packed.buffers()),
               .sequence = ArrayFrom<Action>(packed.sequence())};
  for (const pb::PackedStep& one : packed.steps()) {
    Step step{.call = ArrayFrom<CallSpec>(one.call()).at(0),
              .groups = ArrayFrom<Group>(one.groups()),
              .operands = ArrayFrom<PerRole<Operand>>(one.operands()).at(0),
              .stream = one.stream()};
    for (int i = 0; i < one.elements_size(); ++i)
      step.elements.at(i) = ArrayFrom<Operand>(one.elements(i));
    subject.steps.push_back(std::move(step));
  }
  return subject;
}

}  // namespace gemmrepro
