using System;

namespace Reckon
{
    /// <summary>A position or direction in two dimensions, like Go's entity.Vec2.</summary>
    public struct Vec2 : IFields, IEquatable<Vec2>
    {
        /// <summary>A coordinate.</summary>
        public double X, Y;

        /// <summary>Makes a vector.</summary>
        public Vec2(double x, double y) => (X, Y) = (x, y);

        /// <summary>The vector's length.</summary>
        public readonly double Length => Math.Sqrt((X * X) + (Y * Y));

        /// <summary>Adds two vectors.</summary>
        public static Vec2 operator +(Vec2 a, Vec2 b) => new Vec2(a.X + b.X, a.Y + b.Y);

        /// <summary>Subtracts one vector from another.</summary>
        public static Vec2 operator -(Vec2 a, Vec2 b) => new Vec2(a.X - b.X, a.Y - b.Y);

        /// <summary>Scales a vector.</summary>
        public static Vec2 operator *(Vec2 a, double factor) => new Vec2(a.X * factor, a.Y * factor);

        /// <summary>Divides a vector by a number.</summary>
        public static Vec2 operator /(Vec2 a, double divisor) => new Vec2(a.X / divisor, a.Y / divisor);

        /// <summary>Whether two vectors are equal.</summary>
        public static bool operator ==(Vec2 a, Vec2 b) => a.Equals(b);

        /// <summary>Whether two vectors differ.</summary>
        public static bool operator !=(Vec2 a, Vec2 b) => !a.Equals(b);

        /// <inheritdoc/>
        public void Bind(Fields fields)
        {
            fields.Add("X", ref X);
            fields.Add("Y", ref Y);
        }

        /// <inheritdoc/>
        public readonly bool Equals(Vec2 other) => X == other.X && Y == other.Y;

        /// <inheritdoc/>
        public override readonly bool Equals(object? obj) => obj is Vec2 other && Equals(other);

        /// <inheritdoc/>
        public override readonly int GetHashCode() => HashCode.Combine(X, Y);

        /// <inheritdoc/>
        public override readonly string ToString() => FormattableString.Invariant($"({X}, {Y})");
    }

    /// <summary>A position or direction in three dimensions, like Go's entity.Vec3.</summary>
    public struct Vec3 : IFields, IEquatable<Vec3>
    {
        /// <summary>A coordinate.</summary>
        public double X, Y, Z;

        /// <summary>Makes a vector.</summary>
        public Vec3(double x, double y, double z) => (X, Y, Z) = (x, y, z);

        /// <summary>The vector's length.</summary>
        public readonly double Length => Math.Sqrt(Dot(this, this));

        /// <summary>Adds two vectors.</summary>
        public static Vec3 operator +(Vec3 a, Vec3 b) => new Vec3(a.X + b.X, a.Y + b.Y, a.Z + b.Z);

        /// <summary>Subtracts one vector from another.</summary>
        public static Vec3 operator -(Vec3 a, Vec3 b) => new Vec3(a.X - b.X, a.Y - b.Y, a.Z - b.Z);

        /// <summary>Scales a vector.</summary>
        public static Vec3 operator *(Vec3 a, double factor) => new Vec3(a.X * factor, a.Y * factor, a.Z * factor);

        /// <summary>Divides a vector by a number.</summary>
        public static Vec3 operator /(Vec3 a, double divisor) => new Vec3(a.X / divisor, a.Y / divisor, a.Z / divisor);

        /// <summary>Whether two vectors are equal.</summary>
        public static bool operator ==(Vec3 a, Vec3 b) => a.Equals(b);

        /// <summary>Whether two vectors differ.</summary>
        public static bool operator !=(Vec3 a, Vec3 b) => !a.Equals(b);

        /// <summary>Returns the dot product.</summary>
        public static double Dot(Vec3 a, Vec3 b) => (a.X * b.X) + (a.Y * b.Y) + (a.Z * b.Z);

        /// <summary>Returns the cross product.</summary>
        public static Vec3 Cross(Vec3 a, Vec3 b) => new Vec3((a.Y * b.Z) - (a.Z * b.Y), (a.Z * b.X) - (a.X * b.Z), (a.X * b.Y) - (a.Y * b.X));

        /// <summary>Returns the point that is a share of the way from a to b.</summary>
        public static Vec3 Lerp(Vec3 a, Vec3 b, double share) => a + ((b - a) * share);

        /// <inheritdoc/>
        public void Bind(Fields fields)
        {
            fields.Add("X", ref X);
            fields.Add("Y", ref Y);
            fields.Add("Z", ref Z);
        }

        /// <inheritdoc/>
        public readonly bool Equals(Vec3 other) => X == other.X && Y == other.Y && Z == other.Z;

        /// <inheritdoc/>
        public override readonly bool Equals(object? obj) => obj is Vec3 other && Equals(other);

        /// <inheritdoc/>
        public override readonly int GetHashCode() => HashCode.Combine(X, Y, Z);

        /// <inheritdoc/>
        public override readonly string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z})");
    }

    /// <summary>A rotation, like Go's entity.Quat. All zeros means that there is none.</summary>
    public struct Quat : IFields, IEquatable<Quat>
    {
        /// <summary>A component. W is the scalar part.</summary>
        public double X, Y, Z, W;

        /// <summary>Makes a quaternion.</summary>
        public Quat(double x, double y, double z, double w) => (X, Y, Z, W) = (x, y, z, w);

        internal readonly double this[int index] => index switch { 0 => X, 1 => Y, 2 => Z, _ => W };

        /// <summary>Whether two quaternions have the same components.</summary>
        public static bool operator ==(Quat a, Quat b) => a.Equals(b);

        /// <summary>Whether two quaternions differ in a component.</summary>
        public static bool operator !=(Quat a, Quat b) => !a.Equals(b);

        /// <summary>Turns a vector by this rotation.</summary>
        public readonly Vec3 Rotate(Vec3 v)
        {
            double norm = Dot(this, this);
            if (norm == 0)
            {
                return v;
            }
            var axis = new Vec3(X, Y, Z);
            Vec3 twice = Vec3.Cross(axis, v) * (2 / norm);
            return v + (twice * W) + Vec3.Cross(axis, twice);
        }

        /// <inheritdoc/>
        public void Bind(Fields fields)
        {
            fields.Add("X", ref X);
            fields.Add("Y", ref Y);
            fields.Add("Z", ref Z);
            fields.Add("W", ref W);
        }

        /// <inheritdoc/>
        public readonly bool Equals(Quat other) => X == other.X && Y == other.Y && Z == other.Z && W == other.W;

        /// <inheritdoc/>
        public override readonly bool Equals(object? obj) => obj is Quat other && Equals(other);

        /// <inheritdoc/>
        public override readonly int GetHashCode() => HashCode.Combine(X, Y, Z, W);

        /// <inheritdoc/>
        public override readonly string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z}, {W})");

        internal static double Dot(Quat a, Quat b) => (a.X * b.X) + (a.Y * b.Y) + (a.Z * b.Z) + (a.W * b.W);
    }
}
