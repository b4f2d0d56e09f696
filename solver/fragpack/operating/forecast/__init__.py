"""When and where each waiting job starts, or why it never does."""

from fragpack.operating.forecast.results import Forecast, JobForecast
from fragpack.operating.forecast.run import forecast, forecast_after

__all__ = ["Forecast", "JobForecast", "forecast", "forecast_after"]
