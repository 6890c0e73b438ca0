"""Pictures of forecasts and of what a model learned."""
