//! All that follows from the list of kinds.

/// Each line names a module, and the variant of `RuleKind` that holds its checked form. The module
/// has a struct `Keys` that implements `KindKeys`, implements `Terms` for a reference to the checked
/// form, and has a function `meterings_mut` that gives all usage in it.
macro_rules! rule_kinds {
    ($(
        $(#[$doc:meta])*
        $module:ident => $variant:ident
        $(($terms:ident: $type:ty))?
        $({ $($field:ident: $field_type:ty),+ })?,
    )+) => {
        use kind::{KindKeys, Terms};
        use $crate::Metering;
        use $crate::check::{Checker, Draft};
        use $crate::digest::{Digested, DigestText};
        use $crate::document::{Document, KeySet, Kinds, OwnKeys, Path};

        /// A rule's kind, with the terms that only that kind has.
        #[derive(Clone, Debug, PartialEq)]
        pub enum RuleKind {
            $($(#[$doc])* $variant $(($type))? $({ $($field: $field_type),+ })?,)+
        }

        impl RuleKind {
            /// As the policy writes it.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => stringify!($module),)+
                }
            }

            /// The usage that counts for a group.
            pub fn contributed(&self) -> Option<&Metering> {
                self.ask(|terms| terms.contributed())
            }

            /// The usage that counts against a group.
            pub fn consumed(&self) -> Option<&Metering> {
                self.ask(|terms| terms.consumed())
            }

            /// All usage that decides its values.
            pub fn meterings(&self) -> impl Iterator<Item = &Metering> {
                let supporting = self.ask(|terms| terms.supporting());
                self.contributed().into_iter().chain(self.consumed()).chain(supporting)
            }

            pub(crate) fn meterings_mut(&mut self) -> Vec<&mut Metering> {
                match self {
                    $(Self::$variant $(($terms))? $({ $($field),+ })? => {
                        $module::meterings_mut($($terms)? $($($field),+)?)
                    })+
                }
            }

            /// Puts a question to the kind's own file.
            pub(crate) fn ask<'a, T>(&'a self, question: impl FnOnce(&dyn Terms<'a>) -> T) -> T {
                match self {
                    $(Self::$variant $(($terms))? $({ $($field),+ })? => {
                        question(&$($terms)? $(($($field),+))?)
                    })+
                }
            }
        }

        impl Digested for RuleKind {
            fn write(&self, text: &mut DigestText) {
                self.ask(|terms| terms.digest(text));
            }
        }

        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        pub(crate) enum KindName {
            $($variant,)+
        }

        /// In the order of `KindName`.
        static KEY_SETS: [KeySet; [$(KindName::$variant),+].len()] =
            [$(KeySet::of::<$module::Keys>()),+];

        impl KindName {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($module),)+
                }
            }

            pub fn key_set(self) -> &'static KeySet {
                &KEY_SETS[self as usize]
            }

            /// The kind that alone can write a setting.
            pub fn reserving(setting: fairsync_model::Setting) -> Option<Self> {
                None$(.or($module::Keys::reserves(setting).then_some(Self::$variant)))+
            }
        }

        impl Kinds for KindName {
            fn key_sets() -> impl Iterator<Item = &'static KeySet> {
                KEY_SETS.iter()
            }
        }

        /// A rule's own keys, whatever its kind.
        pub(crate) enum AnyKeys {
            $($variant(Box<$module::Keys>),)+
            Unknown(Box<unknown::Keys>),
        }

        impl AnyKeys {
            pub fn read(
                kind: Option<KindName>,
                own: &OwnKeys<KindName>,
                document: &mut Document,
                path: &Path,
            ) -> Self {
                match kind {
                    $(Some(KindName::$variant) => {
                        Self::$variant(own.read(document, path).unwrap_or_default())
                    })+
                    None => Self::Unknown(own.read(document, path).unwrap_or_default()),
                }
            }

            pub fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<RuleKind> {
                match self {
                    $(Self::$variant(keys) => {
                        let $($terms)? $(($($field),+))? = keys.check(checker, rule)?;
                        Some(RuleKind::$variant $(($terms))? $({ $($field),+ })?)
                    })+
                    Self::Unknown(keys) => match keys.check(checker, rule)? {},
                }
            }
        }

        impl std::ops::Deref for AnyKeys {
            type Target = dyn KindKeys;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(keys) => &**keys,)+
                    Self::Unknown(keys) => &**keys,
                }
            }
        }
    };
}
pub(super) use rule_kinds;
