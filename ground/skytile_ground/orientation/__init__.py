"""The camera's angles and focal length, from its pictures and its GPS track."""
