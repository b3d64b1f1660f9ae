// Stand-ins for the few types of Unity and Godot that the samples use. They only let the samples compile.
#nullable disable

namespace UnityEngine
{
    public enum PrimitiveType { Cube }

    public struct Vector3
    {
        public Vector3(float x, float y, float z) { }

        public static Vector3 operator +(Vector3 a, Vector3 b) => a;
    }

    public class Object
    {
        public static void Destroy(Object target) { }
    }

    public class Transform
    {
        public Vector3 position { get; set; }
    }

    public class GameObject : Object
    {
        public Transform transform => null;

        public static GameObject CreatePrimitive(PrimitiveType type) => null;
    }

    public class MonoBehaviour : Object { }

    public class Camera : Object
    {
        public static Camera main => null;

        public Transform transform => null;
    }

    public class Input
    {
        public static float GetAxis(string axisName) => 0;
    }

    public class Debug
    {
        public static void LogWarning(object message) { }

        public static void LogException(System.Exception exception) { }
    }
}

namespace Godot
{
    public struct Vector2
    {
        public Vector2(float x, float y) { }
    }

    public struct Color { }

    public static class Colors
    {
        public static Color Green => default;

        public static Color Gray => default;
    }

    public class Node2D
    {
        public virtual void _Ready() { }

        public virtual void _Process(double delta) { }

        public virtual void _Draw() { }

        public virtual void _ExitTree() { }

        public void QueueRedraw() { }

        public void DrawCircle(Vector2 position, float radius, Color color) { }
    }

    public static class Input
    {
        public static float GetAxis(string negativeAction, string positiveAction) => 0;
    }

    public static class GD
    {
        public static void PushWarning(string message) { }

        public static void PushError(string message) { }
    }
}
