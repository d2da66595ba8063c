#include "replay/report/operand_words.h"

#include <algorithm>

#include "proto/read/convert.h"

namespace gemmrepro {
namespace {

std::string LabelOfRole(const std::string& name) {
  const std::optional<Role> role = FindRole(name);
  return role ? std::string(InfoOf(*role).label) : name;
}

std::string LabelOf(const pb::OperandDifference& x) {
  return x.output() && FindRole(x.role()) == Role::bias ? "the bias gradient"
                                                        : LabelOfRole(x.role());
}

std::string ShareText(const pb::OperandDifference& x) {
  return Format("{} of {}", Digits(x.differing()), Count(x.elements(), "element"));
}

// With the fewest digits, from six on, that tell the two apart.
std::string PairText(const pb::ElementPair& pair) {
  constexpr int kDigitsOfAnyDouble = 17;
  const auto text = [](double x, int digits) { return Format("{:.{}g}", x, digits); };
  int digits = 6;
  while (digits < kDigitsOfAnyDouble && text(pair.first(), digits) == text(pair.second(), digits))
    ++digits;
  return Format("{} against {}", text(pair.first(), digits), text(pair.second(), digits));
}

void AddOperandFacts(const pb::OperandDifference& x, Facts& facts) {
  const std::string box =
      x.has_rows() ? ", within " + BoxText(x.rows(), x.cols(), x.batches()) : "";
  facts.emplace_back(LabelOf(x), x.differing() == 0
                                     ? Format("equal in {}", Count(x.elements(), "element"))
                                     : Format("differs in {}{}", ShareText(x), box));
  if (x.non_finite_in_both() > 0)
    facts.emplace_back(
        "", Format("the same NaN or Inf in {}", Count(x.non_finite_in_both(), "element")));
  if (x.differing() == 0) return;
  if (x.non_finite() > 0)
    facts.emplace_back(
        "", Format("a value is NaN or Inf in {} of the differences", Digits(x.non_finite())));
  const pb::ElementPair& pair = x.largest();
  facts.emplace_back("", Format("{} at {}{}: {}, where values are about {:.3g} in size",
                                x.non_finite() < x.differing() ? "furthest apart" : "first",
                                ElementText(pair.row(), pair.col(), pair.batch()),
                                x.has_rows() ? "" : Format(" of group {}", pair.group()),
                                PairText(pair), x.typical_value()));
}

std::string SharedPartText(const pb::SharedPart& shared) {
  const auto corner = [](const pb::Corner& x) {
    return "D" + ElementText(x.row(), x.col(), x.batch());
  };
  return Format(
      "The calls differ in size, so a part with m={} n={}{} is compared. It begins at {} in the "
      "first, and at {} in the second. Places count from there.",
      shared.m(), shared.n(), shared.batch() != 1 ? Format(" batch={}", shared.batch()) : "",
      corner(shared.first()), corner(shared.second()));
}

std::string ErrorsText(const pb::Errors& errors, const pb::Accuracy& accuracy) {
  std::vector<std::string> parts;
  if (accuracy.same_truth()) parts.push_back(Format("nearer in {}", Digits(errors.nearer())));
  if (errors.non_finite() > 0)
    parts.push_back(Format("NaN or Inf in {}", Digits(errors.non_finite())));
  if (errors.wrong() > 0) parts.push_back(Format("wrong in {}", Digits(errors.wrong())));
  if (errors.clamped() > 0)
    parts.push_back(Format("at the limit of its type in {}", Digits(errors.clamped())));
  if (errors.doubtful() > 0)
    parts.push_back(Format("beyond ordinary rounding in {}", Digits(errors.doubtful())));
  if (errors.largest() > 0) {
    parts.push_back(Format("off by {:.2g} (RMS), and at most {:.2g}", errors.root_mean_square(),
                           errors.largest()));
  }
  if (!parts.empty()) return Join(parts, "; ");
  return accuracy.first().non_finite() + accuracy.second().non_finite() > 0 ? "finite" : "exact";
}

Section AccuracySection(const pb::Accuracy& accuracy, const pb::OperandDifference& d) {
  if (accuracy.judged() == 0)
    return {"Accuracy", "Not judged: where the results differ, the right answer is not finite."};
  return {"Accuracy",
          Format("In {} of the {} in D, against {} in extended precision:",
                 Digits(accuracy.judged()), Count(d.differing(), "difference"),
                 accuracy.same_truth() ? "the product" : "each call's own product"),
          {{"first", ErrorsText(accuracy.first(), accuracy)},
           {"second", ErrorsText(accuracy.second(), accuracy)}}};
}

// Null where D was not compared.
const pb::OperandDifference* ResultIn(const pb::OperandComparison& comparison) {
  const auto d =
      std::ranges::find(comparison.operands(), InfoOf(Role::d).name, &pb::OperandDifference::role);
  return d != comparison.operands().end() && d->elements() > 0 ? &*d : nullptr;
}

// Sentences, each after a space.
std::string AccuracyHeadline(const pb::Accuracy& accuracy, const pb::OperandDifference& d) {
  std::string text;
  for (const auto& [name, errors] :
       {std::pair{"first", &accuracy.first()}, {"second", &accuracy.second()}}) {
    if (errors->wrong() > 0)
      text += Format(" The {} is wrong beyond rounding.", name);
    else if (errors->non_finite() > 0)
      text += Format(" The {} has NaN or Inf where the right answer is finite.", name);
    else if (errors->clamped() > 0)
      text += Format(" The {} is cut off at the limit of its type.", name);
    else if (errors->doubtful() > 0)
      text +=
          Format(" The {} is further off than ordinary rounding, but not provably wrong.", name);
  }
  if (text.empty() && d.non_finite() > 0) return " Some of the differences are of NaN or Inf.";
  if (accuracy.judged() == 0) return text;
  if (text.empty())
    text = Format(" {} the results differ, each is within ordinary rounding{}.",
                  accuracy.sampled() ? "In a sample of where" : "Where",
                  accuracy.same_truth() ? "" : " of its own product");
  if (!accuracy.same_truth()) return text;
  if (accuracy.nearer() == pb::NEARER_NEITHER)
    return text + " Neither is clearly nearer the truth.";
  return text + Format(" The {} is nearer the truth.",
                       accuracy.nearer() == pb::NEARER_FIRST ? "first" : "second");
}

}  // namespace

bool AnyOperandDiffers(const pb::OperandComparison& comparison) {
  return std::ranges::any_of(comparison.operands(), &pb::OperandDifference::differing);
}

std::string OperandsHeadline(const pb::OperandComparison& comparison) {
  const pb::OperandDifference* d = ResultIn(comparison);
  if (d == nullptr) return "";
  std::vector<std::string> inputs;
  std::vector<std::string> other_outputs;
  for (const pb::OperandDifference& x : comparison.operands()) {
    if (x.differing() > 0 && &x != d) (x.output() ? other_outputs : inputs).push_back(LabelOf(x));
  }
  const char* part = comparison.has_shared() ? " in the part that is compared" : "";
  const pb::Accuracy& accuracy = comparison.accuracy();
  std::string text = d->differing() == 0 ? Format("The results are equal{}.", part)
                                         : Format("The results differ in {}.", ShareText(*d));
  if (d->non_finite_in_both() > 0) text += " Both hold NaN or Inf.";
  if (!other_outputs.empty())
    text += Format(" There are differences in {}.", Enumerate(other_outputs));
  if (!inputs.empty())
    text += Format(" The inputs already differ{}: {}.", part, Enumerate(inputs));
  else if (d->differing() > 0 && !accuracy.same_truth())
    text += " The calls do not compute the same thing.";
  else if (comparison.left_out().empty())
    text += " The inputs are equal.";
  return text + AccuracyHeadline(accuracy, *d);
}

std::vector<Section> OperandSections(const pb::OperandComparison& comparison) {
  if (!comparison.not_compared().empty())
    return {{"Operands", Format("Not compared: {}.", comparison.not_compared())}};
  std::vector<Section> sections = {
      {"Operands", comparison.has_shared() ? SharedPartText(comparison.shared()) : ""}};
  Facts& facts = sections[0].facts;
  for (const pb::OperandDifference& operand : comparison.operands())
    AddOperandFacts(operand, facts);
  for (const std::string& role : comparison.left_out())
    facts.emplace_back(LabelOfRole(role),
                       "not compared: a bundle lacks it, or it cannot be lined up");
  if (const pb::OperandDifference* d = ResultIn(comparison); d != nullptr && d->differing() > 0)
    sections.push_back(AccuracySection(comparison.accuracy(), *d));
  return sections;
}

}  // namespace gemmrepro
