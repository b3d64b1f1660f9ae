using System;
using Reckon.Wire;

namespace Reckon.Drawing
{
    /// <summary>
    /// The two operations by which smooth fields are blended. A field that is one number has it in X, and so does
    /// its difference. The difference of two quaternions is an axis times an angle.
    /// </summary>
    internal static class SmoothMath
    {
        public static Vec3 Difference(FieldType type, Quat from, Quat to)
        {
            if (type.Kind != FieldKind.Quat)
            {
                return new Vec3(type.Kind == FieldKind.Angle ? Wrap(to.X - from.X) : to.X - from.X, 0, 0);
            }
            Quat turn = Multiply(to, new Quat(-from.X, -from.Y, -from.Z, from.W));
            var axis = new Vec3(turn.X, turn.Y, turn.Z);
            double length = axis.Length;
            return length == 0 || from == to ? default : axis * ((turn.W < 0 ? -2 : 2) * Math.Atan2(length, Math.Abs(turn.W)) / length);
        }

        public static Quat Add(FieldType type, Quat value, Vec3 difference)
        {
            if (difference == default)
            {
                return value;
            }
            if (type.Kind == FieldKind.Quat)
            {
                double angle = difference.Length;
                Vec3 axis = difference * (Math.Sin(angle / 2) / angle);
                return Multiply(new Quat(axis.X, axis.Y, axis.Z, Math.Cos(angle / 2)), value);
            }
            double sum = value.X + difference.X;
            value.X = type.Kind switch
            {
                FieldKind.Angle => Wrap(sum),
                FieldKind.Fixed => Math.Clamp(sum, Numbers.FromFixed(type, type.Low), Numbers.FromFixed(type, type.High)),
                _ => sum,
            };
            return value;
        }

        private static double Wrap(double angle) => angle - (Math.Round(angle / Numbers.Turn) * Numbers.Turn);

        private static Quat Multiply(Quat a, Quat b) => new Quat(
            (a.W * b.X) + (a.X * b.W) + (a.Y * b.Z) - (a.Z * b.Y),
            (a.W * b.Y) - (a.X * b.Z) + (a.Y * b.W) + (a.Z * b.X),
            (a.W * b.Z) + (a.X * b.Y) - (a.Y * b.X) + (a.Z * b.W),
            (a.W * b.W) - (a.X * b.X) - (a.Y * b.Y) - (a.Z * b.Z));
    }
}
