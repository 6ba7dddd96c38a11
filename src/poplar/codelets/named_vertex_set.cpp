#include "poplar/codelets/named_vertex_set.hpp"

#include "core/error.hpp"
#include "poplar/exceptions.hpp"

namespace abele {

void NamedVertexSet::bind() {
  std::vector<Compute> computes;
  computes.reserve(classes.size());
  for (const Class& type : classes) computes.push_back(type.library->find(type.name)->compute);
  for (std::size_t i = 0; i < vertices.size(); ++i)
    vertices[i].compute = computes[identities[i].type];
  fail = [this](std::int64_t vertex, const char* why) {
    const auto [id, type] = identities[vertex];
    abele::fail<poplar::application_runtime_error>("vertex {} ({}) in compute set '{}': {}", id,
                                                   classes[type].name, name, why);
  };
}

}  // namespace abele
