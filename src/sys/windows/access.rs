//! Access control lists: keeping other users out of our pipes and folders, and seeing who is let in.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{GENERIC_ALL, GENERIC_WRITE, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW,
    GetNamedSecurityInfoW, SDDL_REVISION_1, SE_FILE_OBJECT, SetNamedSecurityInfoW,
};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, ACE_HEADER, ACL, DACL_SECURITY_INFORMATION, EqualSid, GetAce,
    GetSecurityDescriptorDacl, GetTokenInformation, INHERIT_ONLY_ACE, IsWellKnownSid,
    OWNER_SECURITY_INFORMATION, PROTECTED_DACL_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES,
    TOKEN_QUERY, TOKEN_USER, TokenUser, WinBuiltinAdministratorsSid, WinCreatorOwnerRightsSid,
    WinLocalSystemSid,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ADD_FILE, FILE_DELETE_CHILD, WRITE_DAC, WRITE_OWNER,
};
use windows_sys::Win32::System::SystemServices::ACCESS_ALLOWED_ACE_TYPE;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::win32::{check, own, wide};
use crate::sys::files::Control;

/// The rights with which someone can change what is in a folder.
const CHANGING: u32 =
    FILE_ADD_FILE | FILE_DELETE_CHILD | WRITE_DAC | WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL;

/// Memory that Windows has allocated for us.
struct Allocated(*mut c_void);

impl Drop for Allocated {
    fn drop(&mut self) {
        // SAFETY: it is null, or came from a call whose result is to be freed in this way.
        unsafe { LocalFree(self.0) };
    }
}

/// The user that we run as. It holds a `TOKEN_USER`, and behind that the SID which it points to.
struct User(Vec<usize>);

impl User {
    fn current() -> io::Result<Self> {
        // A SID has 68 bytes at most.
        let mut memory = vec![0usize; 32];
        let (mut token, mut size) = (null_mut(), size_of_val(&memory[..]) as u32);
        // SAFETY: the memory is as large as is said, and the first call makes a handle if it succeeds.
        unsafe {
            check(OpenProcessToken(
                GetCurrentProcess(),
                TOKEN_QUERY,
                &mut token,
            ))?;
            let token = own(token)?;
            let (token, start) = (token.as_raw_handle(), memory.as_mut_ptr().cast());
            check(GetTokenInformation(
                token, TokenUser, start, size, &mut size,
            ))?;
        }
        Ok(Self(memory))
    }

    fn sid(&self) -> PSID {
        // SAFETY: `current` has had the value written there.
        unsafe { (*self.0.as_ptr().cast::<TOKEN_USER>()).User.Sid }
    }

    /// As in "S-1-5-21-...".
    fn sid_as_text(&self) -> io::Result<String> {
        let mut text = null_mut();
        // SAFETY: the SID is valid, and a call that succeeds gives a string that ends in a NUL.
        unsafe {
            check(ConvertSidToStringSidW(self.sid(), &mut text))?;
            let _memory = Allocated(text.cast());
            let units = (0..).map(|index| *text.add(index));
            let units: Vec<u16> = units.take_while(|&unit| unit != 0).collect();
            Ok(String::from_utf16_lossy(&units))
        }
    }

    /// Whether `sid` is this user, or one from whom nothing can be kept anyway.
    ///
    /// # Safety
    /// `sid` is valid.
    unsafe fn trusts(&self, sid: PSID) -> bool {
        let all_powerful = [
            WinLocalSystemSid,
            WinBuiltinAdministratorsSid,
            WinCreatorOwnerRightsSid,
        ];
        // SAFETY: both are valid.
        unsafe {
            EqualSid(sid, self.sid()) != 0
                || (all_powerful.iter()).any(|&kind| IsWellKnownSid(sid, kind) != 0)
        }
    }
}

/// A security descriptor that says who may use something, and that inherits nothing.
pub(super) struct Access(Allocated);

impl Access {
    /// In a folder this passes on to all that is in it.
    pub(super) fn only_us() -> io::Result<Self> {
        let user = User::current()?.sid_as_text()?;
        Self::parse(&format!("D:P(A;OICI;FA;;;{user})(A;OICI;FA;;;SY)"))
    }

    pub(super) fn all_users() -> io::Result<Self> {
        Self::parse("D:P(A;;FA;;;AU)")
    }

    fn parse(sddl: &str) -> io::Result<Self> {
        let (sddl, mut descriptor) = (wide(sddl), null_mut());
        // SAFETY: the text ends in a NUL, and the last pointer may be null.
        check(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                sddl.as_ptr(),
                SDDL_REVISION_1,
                &mut descriptor,
                null_mut(),
            )
        })?;
        Ok(Self(Allocated(descriptor)))
    }

    /// They are valid for as long as this is.
    pub(super) fn attributes(&self) -> SECURITY_ATTRIBUTES {
        SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: self.0.0,
            bInheritHandle: 0,
        }
    }

    pub(super) fn apply_to(&self, path: &Path) -> io::Result<()> {
        let path = wide(std::fs::canonicalize(path)?);
        let (mut is_present, mut is_default, mut list) = (0, 0, null_mut());
        // SAFETY: the list lies within the descriptor, the path ends in a NUL, and the rest may be null.
        unsafe {
            check(GetSecurityDescriptorDacl(
                self.0.0,
                &mut is_present,
                &mut list,
                &mut is_default,
            ))?;
            check_status(SetNamedSecurityInfoW(
                path.as_ptr(),
                SE_FILE_OBJECT,
                DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION,
                null_mut(),
                null_mut(),
                list,
                null(),
            ))
        }
    }
}

pub fn control_of(folder: &Path) -> io::Result<Control> {
    let (path, user) = (wide(std::fs::canonicalize(folder)?), User::current()?);
    let (mut owner, mut list, mut descriptor) = (null_mut(), null_mut(), Allocated(null_mut()));
    // SAFETY: the path ends in a NUL. The owner and the list are null, or lie within the descriptor.
    unsafe {
        check_status(GetNamedSecurityInfoW(
            path.as_ptr(),
            SE_FILE_OBJECT,
            OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            &mut list,
            null_mut(),
            &mut descriptor.0,
        ))?;
        Ok(if owner.is_null() || !user.trusts(owner) {
            Control::AnotherUser
        } else if list.is_null() || lets_others_change(list, &user) {
            Control::Shared
        } else {
            Control::OnlyUs
        })
    }
}

/// # Safety
/// `list` is valid.
unsafe fn lets_others_change(list: *const ACL, user: &User) -> bool {
    // SAFETY: each entry begins with a header, which says what it is. Its SID begins at its last field.
    unsafe {
        (0..(*list).AceCount).any(|index| {
            let mut entry = null_mut();
            if GetAce(list, index.into(), &mut entry) == 0 {
                return true;
            }
            let header = *entry.cast::<ACE_HEADER>();
            let applies_here = u32::from(header.AceFlags) & INHERIT_ONLY_ACE == 0;
            let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
            u32::from(header.AceType) == ACCESS_ALLOWED_ACE_TYPE
                && applies_here
                && (*entry).Mask & CHANGING != 0
                && !user.trusts((&raw mut (*entry).SidStart).cast())
        })
    }
}

/// For the calls that return their error.
fn check_status(status: u32) -> io::Result<()> {
    match status {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code.cast_signed())),
    }
}
