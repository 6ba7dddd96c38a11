abele_layer(models ABOVE graph PRIVATE nlohmann_json::nlohmann_json)
