find_package(nlohmann_json REQUIRED GLOBAL)

abele_layer(poplar ABOVE cpu PRIVATE nlohmann_json::nlohmann_json)
