model: model
