"""Tables, safe writes and the model store, on any storage that Spark can reach."""
